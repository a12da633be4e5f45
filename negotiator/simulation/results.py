"""What a simulation measured."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attrs import asdict, frozen

from classads.ad import ClassAd


class Capacity(NamedTuple):
    """The resources that a pool has or a job claims. Memory is in MB."""

    cpus: float
    gpus: float
    memory: float

    @classmethod
    def of(cls, slots: Sequence[ClassAd]) -> "Capacity":
        return cls(
            sum(slot.number("Cpus", 1) for slot in slots),
            sum(slot.number("GPUs", 0) for slot in slots),
            sum(slot.number("Memory", 0) for slot in slots),
        )


RESOURCE_NAMES = ("CPUs", "GPUs", "memory")


@frozen
class Bottleneck:
    """The resource that was fullest while jobs waited, and the part of it that was claimed then."""

    resource: str
    claimed: float


@frozen
class Figures:
    """The measurements of a set of jobs, such as a VO's. A wait is all the time that a job spent idle."""

    jobs: int
    completed: int
    never_ran: int
    wait_median: float | None
    wait_p95: float | None
    wait_mean: float | None
    wait_max: float | None
    utilization: float  # the part of the pool's CPU time that was claimed
    useful_cpu_seconds: float
    evictions: int
    most_evictions_of_one_job: int
    lost_cpu_seconds: float
    share_received: float
    share_due: float
    gpu_utilization: float
    memory_utilization: float
    useful_gpu_seconds: float
    lost_gpu_seconds: float


@frozen
class Unfinished:
    """Jobs that can never finish, for one reason."""

    jobs: tuple[str, ...]
    reason: str
    detail: str


class JobRun(NamedTuple):
    """One run of one job on one slot, from its start to its exit or eviction."""

    job: str
    vo: str
    is_sponsor: bool
    slot: str
    claimed: Capacity
    idle_since: int
    began_at: int
    ended_at: int
    evicted: bool


@frozen
class Run:
    """The results of simulating one workload on one pool under one policy."""

    name: str
    began_at: int
    ended_at: int
    capacity: Capacity
    cycles: int
    pool: Figures
    vos: Mapping[str, Figures]
    groups: Mapping[str, Mapping[str, Figures]]  # the accounting groups within each VO
    sponsor: Figures | None  # None, like `guests`, unless the workload has jobs of both
    guests: Figures | None
    bottleneck: Bottleneck | None
    unfinished: Sequence[Unfinished]
    job_runs: Sequence[JobRun]

    def as_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            **asdict(self.pool),
            "began_at": self.began_at,
            "ended_at": self.ended_at,
            **self.capacity._asdict(),
            "cycles": self.cycles,
            "vos": {vo: asdict(figures) for vo, figures in self.vos.items()},
            "groups": {
                vo: {group: asdict(figures) for group, figures in groups.items()}
                for vo, groups in self.groups.items()
            },
            "sponsor": self.sponsor and asdict(self.sponsor),
            "guests": self.guests and asdict(self.guests),
            "bottleneck": self.bottleneck and asdict(self.bottleneck),
            "unfinished": [asdict(group) for group in self.unfinished],
        }
