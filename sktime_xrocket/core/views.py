"""The views of a standardized channel, each defined once as a recipe of steps.

numpy and torch follow a recipe in ``Views``, and numba in ``backends.cpu.views``.
"""

from enum import IntEnum
from functools import lru_cache
from math import prod
from types import ModuleType
from typing import NamedTuple

import numpy as np

from sktime_xrocket.core.kernels import Array

#: Saved plans store positions in this tuple, so it only ever grows at the end.
VIEWS = ("raw", "slope", "smooth", "envelope", "trend")

_OF_SLOPE = ("slope", "envelope", "trend")
_AVERAGED = ("smooth", "envelope", "trend")
_IS_OF_SLOPE, _IS_AVERAGED = np.isin(VIEWS, _OF_SLOPE), np.isin(VIEWS, _AVERAGED)
#: A sum of slopes depends on its two ends alone.
_ENDS_ONLY = np.isin(VIEWS, ("slope", "trend"))
#: Partial sums of up to this many values are kept for the next dilation.
_KEPT_VALUES = 2**21


class Action(IntEnum):
    """What a step computes at ``t``, with zeros outside the series."""

    ADD = 0  # first[t] + second[t + offset]
    SLOPE = 1  # first[t] - second[t + offset], and 0 at t = 0 and after the end
    ABS = 2  # abs(first[t])
    MEAN = 3  # first[t] * (1 / width), and 0 after the end


class Slot(IntEnum):
    """The signals that a recipe works with: its input, its result, and three spare."""

    Z = 0
    VIEW = 1
    BASE = 2
    EVEN = 3
    ODD = 4


class Step(NamedTuple):
    """One pass over time."""

    action: Action
    target: Slot
    first: Slot
    second: Slot = Slot.Z
    offset: int = 0
    width: int = 1


class Reach(NamedTuple):
    """How far from ``t`` a view's value reads, and whether only those ends count."""

    before: Array
    after: Array
    ends_only: Array


def view_width(view: Array, dilation: Array) -> Array:
    """Return the number of points that views, given by their codes, average over."""
    return 1 + dilation * _IS_AVERAGED[view]


def reach(view: Array, dilation: Array) -> Reach:
    """Return the reach of views that are given by their codes."""
    width = view_width(view, dilation)
    return Reach(width // 2 + _IS_OF_SLOPE[view], (width - 1) // 2, _ENDS_ONLY[view])


@lru_cache(1024)
def recipe(view: str, dilation: int) -> tuple[Step, ...]:
    """Return the steps from ``z`` to a view. The raw view has none."""
    steps, base = [], Slot.Z
    if view in _OF_SLOPE:
        base = Slot.BASE if view in _AVERAGED else Slot.VIEW
        steps.append(Step(Action.SLOPE, base, Slot.Z, Slot.Z, -1))
    if view == "envelope":
        steps.append(Step(Action.ABS, base, base))
    if view not in _AVERAGED:
        return tuple(steps)
    # The neighbours on each side are made up of sums of 1, 2, 4, ... points. Unlike a
    # running sum, that rounds the same way at every position and on every device.
    width, total = int(view_width(VIEWS.index(view), dilation)), base
    for side, n_points in ((-1, width // 2), (1, (width - 1) // 2)):
        sums, distance = base, 1
        for level in range(n_points.bit_length()):
            size = 1 << level
            if n_points & size:
                steps.append(Step(Action.ADD, Slot.VIEW, total, sums, side * distance))
                total, distance = Slot.VIEW, distance + size
            if 2 * size <= n_points:
                doubled = Slot.ODD if level % 2 else Slot.EVEN
                steps.append(Step(Action.ADD, doubled, sums, sums, side * size))
                sums = doubled
    return (*steps, Step(Action.MEAN, Slot.VIEW, total, width=width))


def blank(xp: ModuleType, signal: Array, inside: Array | None) -> Array:
    """Set the padding after each case to zero."""
    return signal if inside is None else xp.where(inside, signal, 0)


class Views:
    """Makes the views of ``z`` (cases, channels, time), zero after each case's end.

    ``inside`` (cases, 1, time) marks real time points; None means all of them.
    """

    def __init__(self, xp: ModuleType, z: Array, inside: Array | None) -> None:
        self.xp, self.z, self.inside = xp, z, inside
        # While it is exported, the number of cases is a symbol, which must stay free.
        self._n_cases = z.shape[0] if type(z.shape[0]) is int else 1
        self._view = ""
        self._kept: dict[Step, Array] = {}

    def take(self, view: str, dilation: int) -> Array:
        """Return a view. Successive dilations of one view share work."""
        if view != self._view:
            self._view, self._kept = view, {}
        slots = {Slot.Z: self.z, Slot.VIEW: self.z}
        small = prod(self.z.shape[1:]) * self._n_cases <= _KEPT_VALUES
        # numpy copies rows shorter than its buffer into it, which triples the time.
        with np.errstate():
            np.setbufsize(256)
            for step in recipe(view, dilation):
                result = self._kept.get(step)
                if result is None:
                    result = self._run(step, slots[step.first], slots[step.second])
                if step.target == Slot.BASE or (small and step.target != Slot.VIEW):
                    self._kept[step] = result
                slots[step.target] = result
        return slots[Slot.VIEW]

    def _run(self, step: Step, first: Array, second: Array) -> Array:
        xp, offset = self.xp, step.offset
        if step.action == Action.ABS:
            return xp.abs(first)
        if step.action == Action.MEAN:
            return blank(xp, first * (1 / step.width), self.inside)
        # No array is written into, which an exported graph could only do by a scatter.
        size = abs(offset)
        if step.action == Action.SLOPE:
            steps = first[..., size:] - second[..., :-size]
            slope = xp.concat([xp.zeros_like(first[..., :size]), steps], axis=-1)
            return blank(xp, slope, self.inside)
        if offset > 0:
            parts = [first[..., :-size] + second[..., size:], first[..., -size:]]
        else:
            parts = [first[..., :size], first[..., size:] + second[..., :-size]]
        return xp.concat(parts, axis=-1)
