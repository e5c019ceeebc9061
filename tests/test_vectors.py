"""The CPU loop's vectors: their edges, and the width that this machine does not use."""

from dataclasses import replace
from pathlib import Path

import naive
import numpy as np
import pytest

from sktime_xrocket import XRocket
from sktime_xrocket.backends.cpu.vector_ir import WIDE


@pytest.mark.parametrize("lengths", [[20] * 35, range(1, 36), [129], [257, 31]])
def test_blocks_of_every_size(rng, lengths):
    cases = [rng.normal(size=(1, n)) for n in lengths]
    model = XRocket(336, max_kernel_span=17, views="raw", levels=False).fit(cases)
    expected = model.transform(cases)
    naive.assert_true_names(model, cases, expected)
    second_block = model.plan.schedule.blocks["first_feature"][1]
    for size in range(1, 36):
        kept = np.arange(second_block - size, second_block + 36 - size)
        assert model.select(kept).transform(cases).equals(expected.iloc[:, kept])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("threshold", [0.0, -0.0, 1e-45, -1e-45, 3e38, -3e38])
@pytest.mark.parametrize("method", ["additive", "multiplicative"])
def test_zeros_and_padding_count_by_value_and_not_by_sign(method, threshold, dtype):
    cases = [np.array([[0, 0, 1, 0] + [0] * n, [-1] * (n + 4)]) for n in (3, 40)]
    model = XRocket.article(
        feature_cap=252, combination_order=2, combination_method=method
    ).fit(cases)
    model._plan = replace(model.plan, threshold=np.full(252, threshold, dtype))
    naive.assert_exact(model, cases, model.transform(cases))


@pytest.mark.long
def test_suites_pass_with_the_other_width(python):
    features, lanes = ("", 8) if WIDE else ("+avx512vbmi2,+avx512vpopcntdq", 16)
    names = ["oracle", "vectors", "views", "credit"]
    suites = [str(Path(__file__).with_name(f"test_{name}.py")) for name in names]
    explain = Path(__file__).with_name("test_explain.py")
    suites.append(f"{explain}::test_the_terms_behind_a_map_are_the_oracles")
    script = f"""
import sys, pytest
from unittest.mock import patch
target = "", "", {features!r}
with patch("numba.core.codegen.CPUCodegen.magic_tuple", return_value=target):
    from sktime_xrocket.backends.cpu.vector_ir import LANES
assert LANES == {lanes}
sys.exit(pytest.main([*{suites}, "-k", "not (torch or cuda or other_width)"]))
"""
    # The cache would mix the widths up, so numba gets a locator that finds no folder.
    assert " passed" in python(script, NUMBA_CACHE_LOCATOR_CLASSES="ZipCacheLocator")
