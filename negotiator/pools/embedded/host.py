"""Detects this machine's CPUs, memory, disk and GPUs, within the limits that apply to this process."""

import math
import os
import platform
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from classads.ad import ClassAd
from negotiator.pools.embedded.numa import Node, detect_nodes

_MEGABYTE = 1024 * 1024
_ARCHES = {"x86_64": "X86_64", "amd64": "X86_64", "i386": "INTEL", "i686": "INTEL", "arm64": "aarch64"}


@frozen
class Host:
    name: str
    cpus: int
    memory: int  # MB
    disk: int  # KB
    arch: str = "X86_64"
    opsys: str = "LINUX"
    numa_nodes: tuple[Node, ...] = ()
    gpus: tuple[ClassAd, ...] = ()  # the properties of each


def detect(directory: Path = Path("."), root: Path = Path("/")) -> Host:
    """Free disk is measured at `directory`. `root` is where `proc` and `sys` are found."""
    from negotiator.pools.embedded.gpus import detect_gpus  # NVIDIA's library is slow to import

    memory: float = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for group in _control_groups(root):
        memory = min(memory, _limit(_read(group / "memory.max") or _read(group / "memory.limit_in_bytes")))
    return Host(
        name=socket.gethostname(),
        cpus=detect_cpus(root),
        memory=int(memory // _MEGABYTE),
        disk=shutil.disk_usage(directory).free // 1024,
        arch=_ARCHES.get(platform.machine().lower(), platform.machine()),
        opsys=platform.system().upper(),
        numa_nodes=detect_nodes(root),
        gpus=detect_gpus(),
    )


def detect_cpus(root: Path = Path("/")) -> int:
    return max(1, int(min([len(os.sched_getaffinity(0)), *map(_cpu_limit, _control_groups(root))])))


def _control_groups(root: Path) -> Iterator[Path]:
    """This process's control groups, version 1 or 2, and their ancestors. The tightest limit applies."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            yield root / "sys/fs/cgroup" / controllers / level


def _cpu_limit(group: Path) -> float:
    quota, _, period = _read(group / "cpu.max").partition(" ")
    if not quota:
        quota, period = _read(group / "cpu.cfs_quota_us"), _read(group / "cpu.cfs_period_us")
    return _limit(quota) / int(period) if period.isdigit() else math.inf


def _limit(text: str) -> float:
    return int(text) if text.isdigit() else math.inf


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
