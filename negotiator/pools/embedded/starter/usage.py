"""Measures the memory and CPU that running jobs use."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil
from attrs import frozen


@frozen
class RunUsage:
    """What one run has used so far, in all of its processes."""

    measured_at: float  # on the monotonic clock
    resident_kb: int = 0
    peak_resident_kb: int = 0
    user_cpu: float = 0.0  # seconds
    system_cpu: float = 0.0
    cpus: float = 0.0  # how many it has kept busy since the measurement before
    disk_kb: int = 0


@frozen
class SupervisorProcess:
    """A supervisor, and the CPU seconds that the jobs before its present one have used."""

    pid: int
    earlier_user_cpu: float
    earlier_system_cpu: float


def children_by_parent() -> Mapping[int, Sequence[int]]:
    """The machine's process tree. One reading serves all jobs."""
    children = defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error):
            children[psutil.Process(pid).ppid()].append(pid)
    return children


def measure(
    supervisor: SupervisorProcess,
    children: Mapping[int, Sequence[int]],
    before: RunUsage,
    disk_kb: int,
    allowed_kb: float,
) -> RunUsage:
    """Measure the descendants of a supervisor. The CPU time of those that have ended counts too."""
    pids, processes = [supervisor.pid], []
    resident, user, system = 0, -supervisor.earlier_user_cpu, -supervisor.earlier_system_cpu
    for pid in pids:
        pids += children.get(pid, ())
        with suppress(psutil.Error):
            times = (process := psutil.Process(pid)).cpu_times()
            user, system = user + times.children_user, system + times.children_system
            if pid != supervisor.pid:
                user, system = user + times.user, system + times.system
                resident += process.memory_info().rss // 1024
                processes.append(process)
    if resident > allowed_kb and len(processes) > 1:
        resident = _counting_shared_pages_once(processes)
    user, system, now = max(user, before.user_cpu), max(system, before.system_cpu), time.monotonic()
    cpus = (user + system - before.user_cpu - before.system_cpu) / (now - before.measured_at)
    return RunUsage(now, resident, max(resident, before.peak_resident_kb), user, system, cpus, disk_kb)


def _counting_shared_pages_once(processes: Sequence[psutil.Process]) -> int:
    """This is slow for large processes, so it is used only for a job that seems to be over its request."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            try:
                total += process.memory_full_info().pss
            except psutil.AccessDenied:
                total += process.memory_info().rss
    return total // 1024
