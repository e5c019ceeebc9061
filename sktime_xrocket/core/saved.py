"""How fitted state is pickled: plain values under a format version."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

FORMAT_VERSION = 3

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Saved:
    """A frozen record whose pickle holds its fields and none of its caches."""

    @cached_property
    def _derived(self) -> dict[Hashable, object]:
        return {}

    def derive(
        self, make: Callable[..., T], *arguments: Hashable, **fixed: object
    ) -> T:
        """Return ``make(self, *arguments, **fixed)``, made once and never saved.

        ``fixed`` must be the same whenever it is given for this record.
        """
        if (make, arguments) not in self._derived:
            self._derived[make, arguments] = make(self, *arguments, **fixed)
        return cast(T, self._derived[make, arguments])

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"format_version": FORMAT_VERSION, **state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format_version"] > FORMAT_VERSION:
            raise ValueError(
                f"This model was saved in format version {state['format_version']}, "
                f"but this release reads up to version {FORMAT_VERSION}. "
                "Upgrade sktime-xrocket."
            )
        if state["format_version"] == 1:
            state = self._from_format_1(state)
        self.__dict__.update({field.name: state[field.name] for field in fields(self)})

    @staticmethod
    def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
        """Return the fields that give the outputs of a format 1 record."""
        return state

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return False
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return all(
            np.array_equal(a, b, equal_nan=True)
            if isinstance(a, np.ndarray)
            else a == b
            for a, b in pairs
        )
