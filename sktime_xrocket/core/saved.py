"""How fitted state is pickled: plain values under a format version."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Saved:
    """A frozen record whose pickle holds its fields and none of its caches."""

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"format_version": FORMAT_VERSION, **state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format_version"] != FORMAT_VERSION:
            raise ValueError(
                f"This model was saved in format version {state['format_version']}, "
                f"but this release reads version {FORMAT_VERSION}. "
                "Upgrade sktime-xrocket."
            )
        self.__dict__.update({field.name: state[field.name] for field in fields(self)})

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return False
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return all(
            np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b
            for a, b in pairs
        )
