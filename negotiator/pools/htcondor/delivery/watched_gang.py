"""One gang of an HTCondor pool, shown to the gang controller as if its queue were our own."""

import math
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence

from classads.ad import ClassAd
from negotiator.model.gang.members import as_member, gang_of, role_of
from negotiator.model.gang.state import GangKey, GangRecord
from negotiator.model.jobs import JobKey, JobStatus, id_order, job_id, job_key
from negotiator.model.pool_health import MatchFate
from negotiator.pools.gang_controller.record import ControllerRecord
from negotiator.pools.gang_controller.state import GangState, PoolDefaults, departure_of
from negotiator.pools.gang_controller.status import GangHealth
from negotiator.pools.htcondor.delivery.member_matches import MemberMatches
from negotiator.pools.schedd.job_states import GATED

_STILL_RUNNING = (6, 7)  # the schedd's statuses for a job that transfers its output, or is suspended
_MAX_REST_SECONDS = 3600


class WatchedGang:
    def __init__(self, key: GangKey, remembered: GangRecord | None) -> None:
        """`remembered` is the last cycle's record of the gang, which outlasts a restart of the daemon."""
        self.key = key
        self.record = ControllerRecord()
        self.matches = MemberMatches()
        self.jobs: dict[str, ClassAd] = {}  # the queued members, by id
        self.health: GangHealth | None = None
        self.due: float = 0  # when the rules must be applied again, if no member changes before
        self.seen_at = 0
        self.was_started = False  # whether it has been placed whole since it was last undone
        self.unwanted: dict[str, str] = {}  # the members that we ask their schedd to remove, and why
        self.vacated: dict[str, int | None] = {}  # the start dates of the runs that we have undone
        self.times_undone, self._undone_at = 0, -math.inf
        self._seen: Sequence[ClassAd] = ()
        self._unposted = remembered.unposted if remembered else ()
        self._known: dict[str, ClassAd] = {}  # the role and index of each member that has not left yet
        for name, posting in remembered.postings.items() if remembered else ():
            self._known[name] = ClassAd({"GangRole": ".".join(posting.role), "GangIndex": posting.index})

    def is_another(self, members: Iterable[ClassAd]) -> bool:
        """Whether these jobs are a new gang of the same name."""
        known = {*self._known, *self._unposted}
        return bool(known) and known.isdisjoint(map(job_id, members))

    def see(self, members: Sequence[ClassAd], now: int) -> None:
        """Update the members from their schedd's ads. Raises InputError if the gang is malformed."""
        if len(members) == len(self._seen) and all(map(operator.is_, members, self._seen)):
            self.seen_at = now
            return
        jobs = [self._normalized(job) for job in sorted(members, key=lambda job: id_order(job_id(job)))]
        if any("GangIndex" not in job for job in jobs):
            jobs = list(map(GangState(jobs, self.record, now).latest, jobs))
        if not self.seen_at:  # it may have waited for a while before we heard of it
            self.record.waiting_since = min(
                now, max(job.integer("EnteredCurrentStatus", now) for job in jobs)
            )
        self._seen, self.seen_at, self.due = members, now, now
        self.jobs = {job_id(job): job for job in jobs if job.integer("JobStatus") != JobStatus.COMPLETED}
        self._known |= {job_id(job): job for job in jobs if job_id(job) not in self.record.departures}
        for job in jobs:
            if job_id(job) not in self.jobs and job_id(job) in self._known:
                self.note_end(job_id(job), job)
        self.unwanted = {name: why for name, why in self.unwanted.items() if name in self.jobs}

    @property
    def vanished(self) -> list[str]:
        """The ids of the members that have left the queue, and whose end is not noted yet."""
        return [name for name in self._known if name not in self.jobs]

    def note_end(self, name: str, ended: ClassAd | None) -> None:
        """Record how a member ended.

        `ended` is its ad in the schedd's history. A member that has none is taken to have succeeded.
        """
        job = self._known.pop(name)
        if "JobStatus" not in job and self.jobs:  # known only from the last cycle's record
            description = next(iter(self.jobs.values())).projected(("Gang", "GangName", "GangSize"))
            job = self._normalized(description.updated(job).updated(ended or {}))
        if ended is None:
            ended = ClassAd({"ExitCode": 0})
        if JobStatus.REMOVED not in (ended.integer("JobStatus"), job.integer("JobStatus")):
            job = job.updated(ended)
            self.record.departures[name] = departure_of(
                job.without("ExitCode") if job.flag("ExitBySignal") else job
            )

    def state(self, now: int, defaults: PoolDefaults, fates: Mapping[JobKey, MatchFate]) -> GangState:
        jobs = [self._as_controlled(job, fates) for job in self.jobs.values()]
        return GangState(jobs, self.record, now, defaults=defaults)

    def note_undone(self, jobs: Collection[str], now: int) -> None:
        self.vacated |= {name: self.jobs[name].integer("JobCurrentStartDate") for name in jobs}
        self.was_started, self.times_undone, self._undone_at = False, self.times_undone + 1, now

    def is_resting(self, now: int, repair_time: float) -> bool:
        """Return whether the gang must wait before it is matched again. The wait begins when it is undone
        for the second time, and doubles each time after.
        """
        rest: float = repair_time * (2 ** min(self.times_undone - 1, 16) - 1)
        return now < self._undone_at + min(rest, _MAX_REST_SECONDS)

    def _normalized(self, job: ClassAd) -> ClassAd:
        if job.integer("JobStatus") in _STILL_RUNNING:
            job = job.updated({"JobStatus": int(JobStatus.RUNNING)})
        if "GangIndex" not in job and (known := self._known.get(job_id(job))):
            job = job.updated(known.projected(["GangIndex"]))
        return as_member(job, role_of(job, gang_of(job))).without(GATED)  # a user must not set it

    def _as_controlled(self, job: ClassAd, fates: Mapping[JobKey, MatchFate]) -> ClassAd:
        """Return a member's ad as the controller should see it.

        A member whose match is held is gated. One whose match has been sent is placed, but not yet ready.
        """
        name, own = job_id(job), self.matches.by_job.get(job_id(job))
        if job.integer("JobStatus") == JobStatus.RUNNING:
            is_undone = name in self.vacated and self.vacated[name] == job.integer("JobCurrentStartDate")
            if is_undone:
                return job.updated({"JobStatus": int(JobStatus.IDLE)})
            return job.updated({"Ready": False}) if job.flag("TransferringInput") else job
        fate = fates.get(job_key(job))
        if own is None or (own.is_sent and fate and fate.failures):  # a repair can fail again and again
            return job
        waits = {"Ready": False} if own.is_sent else {GATED: True}
        return job.updated({"JobStatus": int(JobStatus.RUNNING), "RemoteHost": own.match.slot, **waits})
