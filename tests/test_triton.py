"""The fused kernel without a GPU: interpreted, and compiled for real cards."""

import re
import subprocess
from pathlib import Path

import pytest

triton = pytest.importorskip("triton")


@pytest.mark.long
def test_oracle_suite_passes_on_the_interpreter(python):
    suite = str(Path(__file__).with_name("test_oracle.py"))
    script = f"import sys, pytest; sys.exit(pytest.main([{suite!r}, '-k', 'torch']))"
    assert "5 passed" in python(script, TRITON_INTERPRET="1")


@pytest.mark.parametrize("length", [20, 100, 10_000])
@pytest.mark.parametrize("multiply", [False, True])
@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("capability", [80, 90])
def test_compiles_without_spills(tmp_path, capability, bits, multiply, length):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from sktime_xrocket.backends.torch.triton_kernel import (
        OPTIONS,
        count_kernel,
        tile_length,
    )

    time = tile_length(length, f"float{bits}", multiply)
    constants = {"MULTIPLY": multiply, "CELLS": 1, "TIME": time}
    signature = dict.fromkeys(count_kernel.arg_names, "i32")
    signature |= dict.fromkeys(["signal", "thresholds", "signs"], f"*fp{bits}")
    signature |= dict.fromkeys(["blocks", "members"], "*i64")
    signature |= dict.fromkeys(["counts", "cells", "firsts", "stops"], "*i32")
    signature |= dict.fromkeys(constants, "constexpr")
    kernel = triton.compile(
        ASTSource(count_kernel, signature, constants),
        target=GPUTarget("cuda", capability, 32),
        options=OPTIONS,
    )
    cubin = tmp_path / "kernel.cubin"
    cubin.write_bytes(kernel.asm["cubin"])
    tool = Path(triton.__file__).parent / "backends/nvidia/bin/cuobjdump"
    command = [tool, "--dump-resource-usage", cubin]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    usage = {name: int(size) for name, size in re.findall(r"(\w+):(\d+)", report)}
    assert usage["STACK"] == usage["LOCAL"] == 0
    assert "fma." not in kernel.asm["ptx"]
