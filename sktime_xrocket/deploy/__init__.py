"""Models as torch modules and ONNX files."""
