"""Who got how much of the pool, as sums for each hour. The field names of `Usage` are stored."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from classads.ad import ClassAd
from negotiator.model.jobs import JobStatus, Universe, needs_slot, submitter_of, vo_of

HOUR = 3600
_LONGEST_RUN = 366 * 24 * HOUR  # owners can edit their jobs, so a longer run is not believed
_VAST = 1e15

_OF_HISTORY = """
    Owner User AccountingGroup AcctGroup VO x509UserProxyVOName JobUniverse JobStatus MinHosts QDate
    JobStartDate JobCurrentStartDate RemoteWallClockTime LastRemoteWallClockTime LastRemotePool
    CpusProvisioned GPUsProvisioned MemoryProvisioned RequestCpus RequestGPUs RequestMemory
    MachineAttrSlotWeight0 CommittedTime
"""
HISTORY_ATTRIBUTES = _OF_HISTORY.split()  # what `usage_of_history` reads


class UsageKey(NamedTuple):
    """Whose usage it is. The group is empty for a submitter who has none."""

    submitter: str
    group: str
    vo: str

    @classmethod
    def of_job(cls, job: ClassAd, domain: str) -> "UsageKey":
        account, stated = job.string("AccountingGroup", "").partition("@")[0], job.string("AcctGroup", "")
        is_stated = stated and f"{account}.".startswith(f"{stated}.")
        return cls(submitter_of(job, domain), stated if is_stated else account.rpartition(".")[0], vo_of(job))

    @classmethod
    def of_name(cls, submitter: str) -> "UsageKey":
        """The best guess for a submitter of whom no job is at hand."""
        return cls.of_job(ClassAd({"User": submitter, "AccountingGroup": submitter}), "")

    @property
    def user(self) -> str:
        return self.submitter.removeprefix(f"{self.group}.") if self.group else self.submitter


class Usage(NamedTuple):
    """Sums over some time. Weight is slot weight, the unit of fair share. Memory is in MB."""

    cpu_seconds: float = 0
    gpu_seconds: float = 0
    memory_seconds: float = 0
    weight_seconds: float = 0
    due_weight_seconds: float = 0
    lost_cpu_seconds: float = 0
    lost_gpu_seconds: float = 0
    evictions_suffered: int = 0
    evictions_caused: int = 0
    jobs_started: int = 0
    wait_seconds: float = 0  # from submission to the first start
    longest_wait: float = 0  # the one field that is a maximum

    def plus(self, other: "Usage") -> "Usage":
        sums = Usage._make(map(sum, zip(self, other, strict=True)))
        return sums._replace(longest_wait=max(self.longest_wait, other.longest_wait))


class HourlyUsage(NamedTuple):
    hour: int  # when it begins, in seconds since 1970
    key: UsageKey
    usage: Usage


class SlotUse(NamedTuple):
    """What a job holds while it runs, and since when."""

    key: UsageKey
    since: float
    cpus: float
    gpus: float
    memory: float
    weight: float

    @classmethod
    def of_job(cls, job: ClassAd, domain: str) -> "SlotUse":
        """The job's latest run. What it was given counts, or else what it asked for."""
        hosts = _amount(job, "MinHosts") or 1 if job.integer("JobUniverse") == Universe.PARALLEL else 1
        cpus, gpus, memory = (
            _amount(job, f"{name}Provisioned", f"Request{name}") for name in ("Cpus", "GPUs", "Memory")
        )
        weight = _amount(job, "MachineAttrSlotWeight0", "CpusProvisioned", "RequestCpus")
        sizes = (hosts * each for each in (cpus, gpus, memory, weight))
        return cls(UsageKey.of_job(job, domain), _amount(job, "JobCurrentStartDate"), *sizes)

    @classmethod
    def of_slot(cls, slot: ClassAd, key: UsageKey) -> "SlotUse":
        since, cpus, gpus, memory = (_amount(slot, name) for name in ("JobStart", "Cpus", "GPUs", "Memory"))
        return cls(key, since, cpus, gpus, memory, _amount(slot, "SlotWeight", "Cpus"))

    def during(self, seconds: float, *, lost: bool = False) -> Usage:
        cpu, gpu = self.cpus * seconds, self.gpus * seconds
        return Usage(cpu, gpu, self.memory * seconds, self.weight * seconds, 0, cpu * lost, gpu * lost)

    def hourly(self, until: float, *, lost: bool) -> Iterator[HourlyUsage]:
        for hour, seconds in hours_between(self.since, until):
            yield HourlyUsage(hour, self.key, self.during(seconds, lost=lost))


def hour_of(time: float) -> int:
    return int(time // HOUR) * HOUR


def hours_between(start: float, end: float) -> Iterator[tuple[int, float]]:
    """Yield each hour that a period overlaps, with the seconds of the overlap."""
    start = max(start, end - _LONGEST_RUN)
    for hour in range(hour_of(start), hour_of(end) + 1, HOUR):
        if (seconds := min(end, hour + HOUR) - max(start, hour)) > 0:
            yield hour, seconds


def summed(rows: Iterable[tuple[UsageKey, Usage]]) -> dict[UsageKey, Usage]:
    sums: dict[UsageKey, Usage] = {}
    for key, usage in rows:
        sums[key] = sums[key].plus(usage) if key in sums else usage
    return sums


def first_start(job: ClassAd, key: UsageKey) -> HourlyUsage:
    """Count a job's wait, in the hour in which it first started."""
    started = _amount(job, "JobStartDate", "JobCurrentStartDate")
    wait = max(0.0, started - (_amount(job, "QDate") or started))
    return HourlyUsage(hour_of(started), key, Usage(jobs_started=1, wait_seconds=wait, longest_wait=wait))


def eviction(time: int, victim: UsageKey, winner: UsageKey | None) -> Iterator[HourlyUsage]:
    yield HourlyUsage(hour_of(time), victim, Usage(evictions_suffered=1))
    if winner:
        yield HourlyUsage(hour_of(time), winner, Usage(evictions_caused=1))


def usage_of_history(job: ClassAd, domain: str, now: int) -> Iterator[HourlyUsage]:
    """Yield all that a job of an HTCondor schedd's history used in this pool.

    The record dates only the first and the last run, so the time of all earlier runs is laid end to end from
    the first start. It counts as lost, except what the job committed in a checkpoint.
    """
    total, last = _amount(job, "RemoteWallClockTime"), SlotUse.of_job(job, domain)
    if not last.since or not needs_slot(job) or job.string("LastRemotePool"):
        return
    seconds = min(total, _amount(job, "LastRemoteWallClockTime", "RemoteWallClockTime"))
    yield first_start(job, last.key)
    yield from last.hourly(min(now, last.since + seconds), lost=False)
    has_completed = job.integer("JobStatus") == JobStatus.COMPLETED
    kept = min(total - seconds, max(0.0, _amount(job, "CommittedTime") - seconds * has_completed))
    since = _amount(job, "JobStartDate", "JobCurrentStartDate")
    for length, lost in ((kept, False), (total - seconds - kept, True)):
        yield from last._replace(since=since).hourly(min(now, since + length), lost=lost)
        since += length


def _amount(ad: ClassAd, *names: str) -> float:
    """Return the first of these attributes that is a believable number, or 0."""
    numbers = (ad.number(name) for name in names)
    return next((number for number in numbers if number is not None and 0 <= number < _VAST), 0)
