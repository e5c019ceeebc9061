"""The one rule for which entry of ``y`` belongs to which case."""

from typing import Any, NoReturn

import pandas as pd


def in_case_order(y: pd.Series | pd.DataFrame, ids: Any, name: str = "y") -> Any:
    """Pair by id where both sides have the same ids, and else by position.

    An index of 0, 1, 2, ... may be either. Where that makes a difference, and the names
    of the indexes do not settle it, it is an error, which calls ``y`` by ``name``.
    """
    if not isinstance(ids, pd.Index):
        return y
    own, ids = _comparable(y.index, ids)
    if own.equals(ids):
        return y
    counts = _counts(own) or _counts(ids)
    if (
        own.is_unique
        and ids.is_unique
        and (positions := own.get_indexer(ids)).min() >= 0
    ):
        ordered = y.iloc[positions]
        named = None not in own.names and own.names == ids.names
        if counts and not named and not same_values(ordered, y):
            _refuse(
                f"X and {name} have the ids 0, 1, 2, ... in different orders, so the "
                f"index of {name} may be ids or only positions. To pair them by id, "
                f"pass {name}.loc[X.index.unique(0)].",
                name,
            )
        return ordered
    shared = set(own) & set(ids)
    spelled = set(map(_spelling, own)) & set(map(_spelling, ids))
    if len(spelled) > len(shared) and not (counts and len(spelled) < len(ids)):
        _refuse(
            f"X's ids, such as {ids[:1].tolist()[0]!r}, and those of {name}, such as "
            f"{own[:1].tolist()[0]!r}, are alike but not the same. To pair them by id, "
            f"give both one type and spelling, as with {name}.rename(int) or "
            f"{name}.rename(str).",
            name,
        )
    if shared and not counts:
        lacking = [case for case in ids.tolist() if case not in shared]
        cause = (
            f"{name} has no entry for case {lacking[0]!r}" if lacking else "some repeat"
        )
        _refuse(f"The ids of X and {name} agree only in part: {cause}.", name)
    return y


def same_values(one: Any, other: Any) -> bool:
    """Return whether two series or frames agree position by position."""
    return one is other or bool(
        one.reset_index(drop=True).equals(other.reset_index(drop=True))
    )


def _refuse(message: str, name: str) -> NoReturn:
    raise ValueError(f"{message} To pair them by position, pass {name}.to_numpy().")


def _counts(index: pd.Index) -> bool:
    return bool(index.dtype.kind in "iu" and index.equals(pd.RangeIndex(len(index))))


def _comparable(own: pd.Index, ids: pd.Index) -> tuple[pd.Index, pd.Index]:
    """Return both indexes with the levels that they share, in one order."""
    if own.nlevels == ids.nlevels > 1:
        if None not in own.names and set(own.names) == set(ids.names):
            return own.reorder_levels(ids.names), ids
    elif ids.nlevels > 1 == own.nlevels:
        for level in map(ids.get_level_values, range(ids.nlevels)):
            if level.is_unique and level.isin(own).any():
                return own, level
    elif own.nlevels > 1 == ids.nlevels:
        return _comparable(ids, own)[::-1]
    return own, ids


def _spelling(case: Any) -> Any:
    """Return an id without its type, its case and any zeros that only pad it."""
    if isinstance(case, tuple):
        return tuple(map(_spelling, case))
    text = str(case).strip().casefold().removesuffix(" 00:00:00").removesuffix(".0")
    return text.lstrip("0")
