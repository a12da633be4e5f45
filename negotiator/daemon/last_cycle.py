"""What the daemon keeps of its latest cycle."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property

from attrs import field, frozen

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey, job_key, schedd_of
from negotiator.model.plan import Plan, Reason, Unmatched
from negotiator.model.snapshot import Snapshot

_NO_PLAN, _NO_SNAPSHOT = Plan(now=0), Snapshot((), (), 0)


class Waiting(Mapping[JobKey, Unmatched]):
    """Why each job waits. The jobs are counted at once, and listed only when somebody asks for one."""

    def __init__(self, plan: Plan = _NO_PLAN, snapshot: Snapshot = _NO_SNAPSHOT) -> None:
        self._rows = plan.unmatched
        matched = [(match.job, match.slot) for match in snapshot.memory.in_flight if match.victims]
        matched += [(match.key, match.slot) for match in plan.matches if match.victims]
        self._behind_victims = {job: _behind_victims(job, slot) for job, slot in matched}

    def counts(self) -> Counter[Reason]:
        counts = Counter({Reason.RETIREMENT: len(self._behind_victims)})
        for row in self._rows:
            counts[row.reason] += len(row.jobs)
        return counts

    def of(self, job: ClassAd) -> Unmatched | None:
        """Why a job waits. One whose id the cycle did not know has the reason of its autocluster."""
        return self.get(job_key(job)) or self._by_autocluster.get(_autocluster(job))

    def __len__(self) -> int:
        return self.counts().total()

    def __getitem__(self, job: JobKey) -> Unmatched:
        return self._by_job[job]

    def __iter__(self) -> Iterator[JobKey]:
        return iter(self._by_job)

    @cached_property
    def _by_job(self) -> dict[JobKey, Unmatched]:
        return {JobKey(job, row.schedd): row for row in self._rows for job in row.jobs} | self._behind_victims

    @cached_property
    def _by_autocluster(self) -> dict[tuple[str | None, int | None], Unmatched]:
        unnamed = ((request.ad, row) for row in self._rows for request in row.requests if request.unnamed)
        return {_autocluster(ad): row for ad, row in unnamed if "AutoClusterId" in ad}


def _behind_victims(job: JobKey, slot: str) -> Unmatched:
    detail = f"It is matched to {slot}, and starts when what runs there has retired."
    return Unmatched((job.id,), Reason.RETIREMENT, detail, job.schedd)


def _autocluster(job: ClassAd) -> tuple[str | None, int | None]:
    return schedd_of(job), job.integer("AutoClusterId")


@frozen
class LastCycle:
    """The results of the latest cycle, for queries and the status page."""

    number: int = 0
    plan: Plan = _NO_PLAN
    waiting: Waiting = field(factory=Waiting)
    snapshot: Snapshot = _NO_SNAPSHOT
    seconds: tuple[float, ...] = ()  # the durations of the latest cycles, oldest first
