"""The torch back end: the layers of the article, and the fused Triton kernel."""
