"""The cores and the memory that this process may use, which in a container are not the host's."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """Return the logical cores that affinity and the CPU quota allow, rounded up."""
    affinity = getattr(os, "sched_getaffinity", None)
    allowed = len(affinity(0)) if affinity else os.cpu_count() or 1
    quotas = (
        *_limits("", "cpu.max"),
        *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    )
    return min([allowed, *(math.ceil(quota / period) for quota, period in quotas)])


def memory() -> int:
    """Return the bytes of memory installed, or the container's limit if that is lower."""
    limits = *_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")
    return min([_installed_memory(), *(limit for (limit,) in limits)])


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """Yield the numbers in `files`, for each group that sets them. cgroup v2's controller is ''."""
    for folder in _groups(controller):
        with suppress(OSError, ValueError):  # v2 writes "max" for no limit, and v1 writes -1.
            numbers = [int(word) for file in files for word in (folder / file).read_bytes().split()]
            if min(numbers) > 0:
                yield numbers


def _groups(controller: str) -> Iterator[Path]:
    """Yield this process's group and those above it, whose limits also bind it."""
    with suppress(OSError, ValueError):
        for line in os.fsdecode(MEMBERSHIP.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                # A container may see the host's path, but has its own group mounted at the top.
                group = PurePosixPath(path.lstrip("/"))
                yield from (CGROUPS / controller / level for level in (group, *group.parents))


def _installed_memory() -> int:
    # Without psutil, which an installation made only to predict does not have.
    if sys.platform == "win32":
        import ctypes

        # MEMORYSTATUSEX has 64 bytes. It starts with that length, and its second word is the total.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
