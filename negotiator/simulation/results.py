"""What a simulation measured."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attrs import asdict, frozen


@frozen
class Figures:
    """The measurements of the whole pool, or of one VO. A wait is all the seconds that a job spent idle."""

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
    slot: str
    cpus: float
    began_at: int
    ended_at: int
    evicted: bool


@frozen
class Run:
    """The results of simulating one workload under one policy."""

    name: str
    began_at: int
    ended_at: int
    cpus: float
    cycles: int
    pool: Figures
    vos: Mapping[str, Figures]
    unfinished: Sequence[Unfinished]
    stays: Sequence[JobRun]

    def as_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            **asdict(self.pool),
            "began_at": self.began_at,
            "ended_at": self.ended_at,
            "cpus": self.cpus,
            "cycles": self.cycles,
            "vos": {vo: asdict(figures) for vo, figures in self.vos.items()},
            "unfinished": [asdict(group) for group in self.unfinished],
        }
