"""Convolution, mixing, comparison and counting, fused into one GPU kernel.

A program takes one tile of one case's time through one block of the schedule. Its
threads lie along time and keep activations in registers; only counts are written.
"""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from sktime_xrocket.backends.torch.layers import Pooled
from sktime_xrocket.core.kinds import Kind
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.schedule import BLOCK, CELL, Stage

#: One warp sums its counts without shared memory. Fused multiply-adds would round
#: differently from the other back ends.
OPTIONS = {"num_warps": 1, "enable_fp_fusion": False}
#: The most programs in one launch.
MAX_PROGRAMS = 2**31 - 1


def _columns(dtype: np.dtype, names: str) -> list[tl.constexpr]:
    """Return the width of a table of the schedule, and where some columns are."""
    fields = list(dtype.names or ())
    return [tl.constexpr(n) for n in (len(fields), *map(fields.index, names.split()))]


BLOCK_WIDTH, KIND, DILATION, FIRST_FEATURE = _columns(
    BLOCK, "kind dilation first_feature"
)
_, FIRST_CELL, N_CELLS = _columns(BLOCK, "first_cell n_cells")
_, FIRST_MEMBER, N_MEMBERS = _columns(BLOCK, "first_member n_members")
CELL_WIDTH, OFFSET, N_FEATURES = _columns(CELL, "offset n_features")
_, FIRST_TAP, SECOND_TAP, LAST_TAP = _columns(CELL, "first_tap second_tap last_tap")
SHAPE, MEAN = tl.constexpr(int(Kind.SHAPE)), tl.constexpr(int(Kind.MEAN))


def tile_length(length: int, precision: str, multiply: bool) -> int:
    """Return the time points in a tile: as many as a warp's registers hold."""
    most = 512 // (2 if precision == "float64" else 1) // (2 if multiply else 1)
    return min(most, max(32, triton.next_power_of_2(length)))


@triton.jit
def _tap(source, tap, first, size, TIME: tl.constexpr):  # type: ignore[no-untyped-def]
    """Return the signed sum of ``size`` channels at each row's tap: (rows, TIME)."""
    signal, stride, members, signs, start, dilation = source
    # The signal has TIME zeros at each end, so a clamp replaces masks.
    place = tl.minimum(
        tl.maximum(start + TIME + (tap - 4) * dilation, 0), stride - TIME
    )
    times = tl.arange(0, TIME)[None, :]
    total = tl.load(signal + tl.load(members + first) * stride + place + times)
    for member in range(first + 1, first + size):
        own = tl.load(signal + tl.load(members + member) * stride + place + times)
        total += own * tl.load(signs + member)
    return total


@triton.jit
def _shared(source, first, size, TIME: tl.constexpr):  # type: ignore[no-untyped-def]
    """Return what all kernels share: the centre tap, and the sum of steps from it."""
    center = _tap(source, 4, first, size, TIME)
    total = tl.zeros_like(center)
    for tap in range(9):
        total += _tap(source, tap, first, size, TIME) - center
    return center, total


@triton.jit
def _activation(source, taps, center, total, first, size, TIME: tl.constexpr):  # type: ignore[no-untyped-def]
    value = (_tap(source, taps[0], first, size, TIME) - center) * 3 - total
    value += (_tap(source, taps[1], first, size, TIME) - center) * 3
    return value + (_tap(source, taps[2], first, size, TIME) - center) * 3


@triton.jit(
    do_not_specialize=[
        "first_block",
        "n_blocks",
        "n_tiles",
        "n_channels",
        "stride",
        "n_features",
        "all_blocks",
    ]
)
def count_kernel(  # type: ignore[no-untyped-def]
    signal,
    firsts,
    stops,
    counts,
    blocks,
    cells,
    thresholds,
    members,
    signs,
    first_block,
    n_blocks,
    n_tiles,
    n_channels,
    stride,
    n_features,
    all_blocks,
    MULTIPLY: tl.constexpr,
    CELLS: tl.constexpr,
    TIME: tl.constexpr,
):
    """Add counts to ``counts`` (cases, features), taking CELLS cells at a time.

    ``blocks`` and ``cells`` are the schedule's tables, and ``firsts`` and ``stops`` are
    (cases, all_blocks). Means are left to torch.
    """
    program = tl.program_id(0)
    case = (program // n_blocks // n_tiles).to(tl.int64)
    position = first_block + program % n_blocks
    block = blocks + position * BLOCK_WIDTH
    kind = tl.load(block + KIND)
    start = tl.load(firsts + case * all_blocks + position)
    start += (program // n_blocks % n_tiles).to(tl.int64) * TIME
    remaining = (tl.load(stops + case * all_blocks + position) - start).to(tl.int32)
    if (remaining > 0) & (kind != MEAN):
        first_cell = tl.load(block + FIRST_CELL)
        n_cells = tl.load(block + N_CELLS).to(tl.int32)
        first, size = tl.load(block + FIRST_MEMBER), tl.load(block + N_MEMBERS)
        signal += case * n_channels * stride
        counts += case * n_features + tl.load(block + FIRST_FEATURE)
        thresholds += tl.load(block + FIRST_FEATURE)
        source = (signal, stride, members, signs, start, tl.load(block + DILATION))

        n_summed = 1 if MULTIPLY else size
        if kind == SHAPE:
            center, total = _shared(source, first, n_summed, TIME)
        else:
            # A level's taps are all the centre, so its activation is minus the total.
            center = _tap(source, 4, first, n_summed, TIME)
            total = -center
        # NaN is above no threshold, so points that are not pooled never count.
        total = tl.where(tl.arange(0, TIME)[None, :] < remaining, total, float("nan"))
        for done in range(0, n_cells, CELLS):
            rows = done + tl.arange(0, CELLS)[:, None]
            cell = cells + (first_cell + tl.minimum(rows, n_cells - 1)) * CELL_WIDTH
            taps = (
                tl.load(cell + FIRST_TAP),
                tl.load(cell + SECOND_TAP),
                tl.load(cell + LAST_TAP),
            )
            feature = tl.load(cell + OFFSET)
            n = tl.where(rows < n_cells, tl.load(cell + N_FEATURES), 0)
            value = _activation(source, taps, center, total, first, n_summed, TIME)
            if MULTIPLY:
                for member in range(first + 1, first + size):
                    own, own_total = _shared(source, member, 1, TIME)
                    value *= _activation(source, taps, own, own_total, member, 1, TIME)
            for k in range(tl.max(n)):
                limit = tl.load(thresholds + feature + k, mask=k < n, other=0.0)
                count = tl.sum((value > limit).to(tl.int32), axis=1, keep_dims=True)
                tl.atomic_add(counts + feature + k, count, mask=k < n, sem="relaxed")


class FusedKernel:
    """Launches the kernel for one plan on one device, in place of the layers."""

    def __init__(self, plan: Plan, device: torch.device) -> None:
        schedule = plan.schedule
        tables = (
            schedule.blocks.view(np.int64),
            schedule.cells.view(np.int32),
            schedule.threshold,
            plan.members.astype(np.int64),
            plan.signs.astype(plan.precision),
        )
        self.tables = [torch.tensor(t, device=device).contiguous() for t in tables]
        self.precision, self.multiply = plan.precision, plan.multiply
        # Triton's interpreter pays for each operation, so it takes all cells at once.
        self.cells = 1 if device.type == "cuda" else 128

    def __call__(
        self, stage: Stage, signal: Tensor, pooled: Pooled, counts: Tensor
    ) -> None:
        """Add one stage's counts to ``counts`` (cases, features)."""
        n_cases, n_channels, length = signal.shape
        time = tile_length(length, self.precision, self.multiply)
        n_tiles = triton.cdiv(length, time)
        padded = torch.nn.functional.pad(signal, (time, time)).contiguous()
        pooled = pooled.each(lambda ends: ends.expand(n_cases, -1).contiguous())
        step = max(1, MAX_PROGRAMS // (n_cases * n_tiles))
        with torch.cuda.device_of(signal):
            for first in stage.blocks[::step]:
                n_blocks = min(step, stage.blocks.stop - first)
                count_kernel[(n_cases * n_tiles * n_blocks,)](
                    padded,
                    pooled.first,
                    pooled.stop,
                    counts,
                    *self.tables,
                    first,
                    n_blocks,
                    n_tiles,
                    n_channels,
                    padded.shape[2],
                    counts.shape[1],
                    pooled.first.shape[1],
                    MULTIPLY=self.multiply,
                    CELLS=self.cells,
                    TIME=time,
                    **OPTIONS,
                )
