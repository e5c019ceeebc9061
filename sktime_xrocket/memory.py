"""How much memory this process may still take."""

from contextlib import suppress
from pathlib import Path

import psutil

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
#: By controller, for versions 2 and 1 of Linux's control groups: the files of the limit
#: and of the use, and the entry for the part of that which the kernel can take back.
_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def free_memory() -> int:
    """Return the bytes that are free on the machine and under a container's limit."""
    free = [psutil.virtual_memory().available]
    # psutil does not know of control groups.
    lines = OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []
    for _, controller, path in (line.split(":", 2) for line in lines):
        if controller not in _FILES:
            continue
        limit, used, cache = _FILES[controller]
        own = Path(path.lstrip("/"))
        for group in (CGROUPS / controller / folder for folder in (own, *own.parents)):
            # A group without a limit has no such file, or "max" in it.
            with suppress(OSError, ValueError):
                room = int((group / limit).read_text()) - int(
                    (group / used).read_text()
                )
                free.append(room)
                stats = (group / "memory.stat").read_text().split()
                free[-1] += int(stats[stats.index(cache) + 1])
    return int(max(min(free), 0))


def check_memory(n_bytes: int, what: str, way_out: str) -> None:
    """Refuse to allocate more than is free."""
    if n_bytes > 2**28 and n_bytes > (free := free_memory()):
        raise ValueError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, but only {free / 1e9:,.1f} GB "
            f"of memory is free. {way_out}"
        )
