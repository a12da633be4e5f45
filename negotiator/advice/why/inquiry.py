"""All that `why` knows: what has happened, what holds now, and what the next cycle would do."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from attrs import evolve, field, frozen

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.advice.vacancy import is_closed
from negotiator.advice.what_if import idle_reasons
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.build_plan import plan_of
from negotiator.cycle.negotiation import run_cycle
from negotiator.model.events import Evicted, Matched
from negotiator.model.gang.members import expand
from negotiator.model.gang.state import Reservation
from negotiator.model.job_lookup import ScheddReport
from negotiator.model.jobs import JobKey, is_idle, job_key, needs_slot, submitter_of
from negotiator.model.pool_health import MatchFate
from negotiator.model.snapshot import Snapshot
from policies.policy import Policy


@frozen
class Evidence:
    """What is known beside the snapshot. Events come the latest first. Files give none of it."""

    matches: Sequence[Matched] = ()
    evictions: Sequence[Evicted] = ()
    schedds: Sequence[ScheddReport] | None = None
    fates: Mapping[JobKey, MatchFate] = field(factory=dict)
    last_snapshot: Snapshot | None = None  # of the daemon's latest cycle
    has_negotiator: bool = True

    @property
    def unreachable(self) -> list[ScheddReport]:
        return [report for report in self.schedds or () if report.failure]


class Inquiry:
    """Runs a trial cycle on the snapshot.

    `snapshot`, `in_flight` and `cycle.slots.ads` are the present. `plan`, `waiting`, `matched`, the ledger
    and the slots' table are the state after the trial, which has not happened.
    """

    def __init__(self, snapshot: Snapshot, policy: Policy, evidence: Evidence) -> None:
        self.policy, self.evidence, self.now = policy, evidence, snapshot.now
        self.snapshot = _with_unlisted_jobs(snapshot.job_by_job(), evidence.schedds or ())
        self.jobs = [job for ad in self.snapshot.jobs for job in _expanded(ad)]
        self.cycle = run_cycle(self.snapshot, policy)
        self.plan = plan_of(self.cycle)
        self.in_flight = {match.job: match for match in self.cycle.in_flight}
        self.waiting = dict(idle_reasons(self.plan))
        self.matched = {match.key: match for match in self.plan.matches}

    @cached_property
    def would_evict(self) -> list[Evicted]:
        slots, plan = self.cycle.slots, self.plan
        ads = dict(zip(slots.names, slots.ads, strict=True))
        return [Evicted.ordered(each, ads.get(each.slot, ClassAd()), plan.now) for each in plan.evictions]

    @cached_property
    def would_reserve(self) -> list[Reservation]:
        """The trial's reservations that do not exist yet, or not on the same slots."""
        existing = {(each.key, each.slots) for each in self.snapshot.memory.reservations}
        return [each for each in self.plan.reservations if (each.key, each.slots) not in existing]

    @cached_property
    def has_closed_slots(self) -> bool:
        return any(map(is_closed, self.snapshot.slots))

    def submitter(self, job: ClassAd) -> Submitter:
        return self.cycle.submitters.peek(submitter_of(job, self.policy.uid_domain))

    def presented(self, job: ClassAd) -> ClassAd:
        """The job with the attributes that the negotiator adds for matching."""
        submitter = self.submitter(job)
        return self.cycle.as_presented(job, submitter, submitter.group)


def _with_unlisted_jobs(snapshot: Snapshot, schedds: Sequence[ScheddReport]) -> Snapshot:
    """Add the idle jobs that a real pool's snapshot lacks because their submitter is not advertised."""
    named = [job for report in schedds if report.ad is not None for job in report.queued]
    listed = set(map(job_key, snapshot.jobs)) if named else set()
    unlisted = [job for job in named if is_idle(job) and needs_slot(job) and job_key(job) not in listed]
    return evolve(snapshot, jobs=(*snapshot.jobs, *unlisted)) if unlisted else snapshot


def _expanded(ad: ClassAd) -> list[ClassAd]:
    try:
        return expand(ad)
    except InputError:  # the plan says what is wrong with it
        return [ad]
