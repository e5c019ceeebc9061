"""How much each group of features moves the score, measured on the background."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from sktime_xrocket.core.kinds import KINDS
from sktime_xrocket.core.plan import Plan
from sktime_xrocket.core.settings import check_choice
from sktime_xrocket.core.table import objects, spans
from sktime_xrocket.core.views import VIEWS
from sktime_xrocket.explain.background import Background
from sktime_xrocket.explain.refits import Refit
from sktime_xrocket.progress import progress

KEYS = ("channel", "channels", "group", "dilation", "kernel", "view", "kind")
UNGROUPED = "(no group)"
OTHER = "other inputs"
RESAMPLES = 400
SHUFFLES = 3


def group_of_channels(
    plan: Plan, channel_groups: Mapping[Any, Any] | None
) -> list[Hashable] | None:
    """Check the user's groups, and return the group of each channel."""
    if channel_groups is None:
        return None
    owner: dict[Hashable, Hashable] = {}
    for group, members in channel_groups.items():
        single = np.isscalar(members) or (
            isinstance(members, tuple) and members in plan.channels
        )
        for channel in [members] if single else members:
            if channel not in plan.channels:
                raise ValueError(
                    f"Unknown channel {channel!r} in group {group!r}; choose from "
                    f"{list(plan.channels)}."
                )
            if owner.setdefault(channel, group) != group:
                raise ValueError(
                    f"Channel {channel!r} is in the groups {owner[channel]!r} and "
                    f"{group!r}; put it in one."
                )
    return [owner.get(channel, UNGROUPED) for channel in plan.channels]


def _membership(
    background: Background, keys: Sequence[str], groups: list[Hashable] | None
) -> tuple[sparse.csc_array, pd.Index]:
    """Return the share of each feature, and then of each other input, in each group.

    A feature of several channels belongs to each in equal parts.
    """
    plan, inputs = background.plan, background.inputs.labels
    members = plan.members[plan.combination]
    feature, place = np.nonzero(members >= 0)
    channel = members[feature, place]
    labels = [tuple(plan.channels[c] for c in row) for row in plan.combinations]
    columns = []
    for key in keys:
        check_choice("by", key, KEYS)
        if key == "group" and groups is None:
            raise ValueError(
                "by='group' needs Explainer(..., channel_groups={name: channels})."
            )
        codes, names = {
            "channel": (channel, plan.channels),
            "group": (channel, groups or ()),
            "channels": (plan.combination[feature], labels),
            "view": (plan.view[feature], VIEWS),
            "kind": (plan.kind[feature], KINDS),
            "dilation": (plan.dilation[feature], None),
            "kernel": (plan.kernel[feature], None),
        }[key]
        present, codes = np.unique(codes, return_inverse=True)
        own = present.tolist() if names is None else objects(names)[present].tolist()
        others = {
            "channel": inputs,
            "group": inputs,
            "channels": [(i,) for i in inputs],
        }
        merged, level = pd.factorize(
            objects([*own, *others.get(key, [OTHER] * len(inputs))])
        )
        codes = np.append(codes, len(own) + np.arange(len(inputs)))
        columns.append(
            (merged[codes], pd.Index(level.tolist(), name=key, tupleize_cols=False))
        )
    shape = [len(level) for _, level in columns]
    flat = np.ravel_multi_index([codes for codes, _ in columns], shape)
    present, group = np.unique(flat, return_inverse=True)
    levels = [
        level[codes]
        for (_, level), codes in zip(
            columns, np.unravel_index(present, shape), strict=True
        )
    ]
    feature = np.append(feature, len(plan) + np.arange(len(inputs)))
    shares = 1 / np.bincount(feature)[feature]
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    return sparse.csc_array((shares, (feature, group))), index


def _linear_effects(
    features: np.ndarray,
    weights: np.ndarray,
    membership: sparse.csc_array,
    columns: np.ndarray,
) -> np.ndarray:
    """Return (cases, groups): the square of each group's effect on a case's score."""
    effects = np.zeros((len(features), membership.shape[1]))
    mean = features.mean(axis=0, dtype=np.float64)
    for column in np.unique(columns):
        weighted = membership * weights[column][:, None]
        rows = np.flatnonzero(columns == column)
        for some in np.array_split(rows, 1 + len(rows) // 128):
            # Summed before squaring, so that opposed features cancel.
            effects[some] = (features[some] - mean) @ weighted
    return np.square(effects)


def _effects(
    background: Background, membership: sparse.csc_array, columns: np.ndarray
) -> np.ndarray:
    """Return the squared effects for any head; by shuffling, if it is not linear."""
    features, inputs, n_own = (
        background.features,
        background.inputs,
        len(background.plan),
    )
    features = np.hstack([features, inputs.values]) if inputs.labels else features
    if (linear := background.linear) is not None:
        weights = np.hstack([linear.weights, linear.of_inputs])
        return _linear_effects(features, weights, membership, columns)

    effects = np.zeros((len(features), membership.shape[1]))
    rng, cases = np.random.default_rng(0), np.arange(len(features))
    orders = [rng.permutation(cases) for _ in range(SHUFFLES)]
    shuffled = features.copy()
    with progress("importance", effects.shape[1], "groups") as advance:
        for group, own in enumerate(
            np.split(membership.indices, membership.indptr[1:-1])
        ):
            for order in orders:
                shuffled[:, own] = features[:, own][order]
                others = inputs._replace(values=shuffled[:, n_own:])
                change = background.scores - background.score(
                    shuffled[:, :n_own], others
                )
                effects[:, group] += np.square(change[cases, columns])
            shuffled[:, own] = features[:, own]
            advance(1)
    return effects


def _normalized(totals: np.ndarray) -> np.ndarray:
    """Scale rows to sum to 1; where nothing has an effect, all groups are equal."""
    totals = np.where(totals.any(axis=-1, keepdims=True), totals, 1.0)
    return totals / totals.sum(axis=-1, keepdims=True)


def _resampled(effects: np.ndarray) -> np.ndarray:
    """Return the 95% interval (2, groups) from resampling the cases."""
    chances = np.full(len(effects), 1 / len(effects))
    draws = np.random.default_rng(0).multinomial(len(effects), chances, RESAMPLES)
    return np.asarray(np.quantile(_normalized(draws @ effects), [0.025, 0.975], axis=0))


def _refitted(shares: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Return the 95% interval (2, groups), from halves' shares (pairs, 2, groups).

    Half the difference between two halves varies as the whole does. On the arcsine
    scale, that spread depends little on the share itself.
    """
    if len(halves) == 0:
        return np.outer([0, 1], np.ones(len(shares)))
    angles = np.arcsin(np.sqrt(halves))
    error = np.sqrt(np.square(np.diff(angles, axis=1) / 2).mean(axis=(0, 1)))
    reach = np.outer([-1, 1], error * stats.t.ppf(0.975, len(halves)))
    low, high = np.sin((np.arcsin(np.sqrt(shares)) + reach).clip(0, np.pi / 2)) ** 2
    return np.stack([np.minimum(low, shares), np.maximum(high, shares)])


def importance_table(
    background: Background,
    by: str | Sequence[str],
    target: Any,
    groups: list[Hashable] | None,
    sampling_rate: float | None,
    refits: Callable[[], list[tuple[Refit, Refit]]] | None,
) -> pd.DataFrame:
    """Return the table of ``Explainer.importance``."""
    keys: list[Any] = list(by) if isinstance(by, list | tuple) and by else [by]
    membership, index = _membership(background, keys, groups)
    columns, cases = background.labels, np.ones(len(background.labels), bool)
    if target is not None and background.classes is None:
        columns = columns + background.column(target)
    elif target is not None:
        cases = columns == background.column(target)
        if not cases.any():
            raise ValueError(f"The background has no case of class {target!r}.")
    effects = _effects(background, membership, columns)[cases]
    shares = _normalized(effects.sum(axis=0))

    def of_half(half: Refit) -> np.ndarray:
        features, own = background.features[half.cases], columns[half.cases]
        found = _linear_effects(features, half.weights, membership, own)
        return _normalized(found[cases[half.cases]].sum(axis=0))

    if refits is None or len(shares) == 1:
        low, high = _resampled(effects)
    else:
        low, high = _refitted(shares, np.array([[*map(of_half, p)] for p in refits()]))
    table = {"importance": shares, "low": low, "high": high}
    if background.classes is not None and target is None:
        for column in np.unique(columns):
            name = f"importance[{background.columns[column]}]"
            table[name] = _normalized(effects[columns == column].sum(axis=0))
    if "dilation" in keys:
        plan = background.plan
        own = spans(plan.view, plan.kind, plan.dilation.astype(np.int64))
        own = np.pad(own, (0, len(background.inputs.labels)))
        table["span"] = np.maximum.reduceat(
            own[membership.indices], membership.indptr[:-1]
        )
        if sampling_rate is not None:
            table["span_seconds"] = table["span"] / sampling_rate
    frame = pd.DataFrame(table, index=index)
    return frame.sort_values("importance", ascending=False, kind="stable")
