"""Helpers that the benchmarks share."""

import subprocess
import sys
import time

import numpy as np
from scipy.stats import gmean


def seconds(*functions, budget=0.5, most=15):
    """Return each function's best time. Turns alternate, so noise hits all alike."""
    best = np.full(len(functions), np.inf)
    started = time.perf_counter()
    for turn in range(most):
        for i, function in enumerate(functions):
            before = time.perf_counter()
            function()
            best[i] = min(best[i], time.perf_counter() - before)
        if turn >= 1 and time.perf_counter() - started > budget * len(functions):
            break
    return best


def run_alone(script):
    """Return what a script prints in a new process, and its peak memory (Linux)."""
    script += "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    *lines, peak = subprocess.check_output(
        [sys.executable, "-c", script], text=True
    ).splitlines()
    return "\n".join(lines), int(peak) * 1024


def walks(n_cases, n_channels, length, seed=0):
    """Return float32 random walks with added noise."""
    rng = np.random.default_rng(seed)
    shape = (n_cases, n_channels, length)
    steps = rng.standard_normal(shape, dtype=np.float32)
    return steps.cumsum(axis=2) + rng.standard_normal(shape, dtype=np.float32)


def show(table, digits=1):
    """Print a data frame as a Markdown table."""
    print(
        table.to_markdown(index=False, floatfmt=f".{digits}f"), end="\n\n", flush=True
    )


def summarize(label, ratios):
    """Print the geometric mean and the worst of some speed ratios."""
    print(
        f"{label}: {gmean(ratios):.1f}x in geometric mean, {min(ratios):.1f}x at worst"
    )
