"""Try one job or gang in a real or imagined pool, by running a cycle on it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from attrs import evolve, field, frozen

from classads.ad import ClassAd
from negotiator.advice.best_case import BestCase
from negotiator.advice.gang_edits import with_new_slots_anywhere
from negotiator.advice.templates import SlotTemplate, templates_in
from negotiator.advice.time_limit import stop_if_late
from negotiator.advice.vacancy import vacant_slots
from negotiator.cycle.jobs.index import group_alike
from negotiator.cycle.jobs.requests import Request
from negotiator.cycle.negotiation import Negotiator
from negotiator.cycle.slots.listing import SlotListing
from negotiator.cycle.slots.requirements import fit
from negotiator.cycle.slots.table import Slots
from negotiator.model.gang.description import Gang
from negotiator.model.gang.members import as_member, gang_key, gang_of, role_of
from negotiator.model.jobs import JobKey, job_key
from negotiator.model.memory import Memory
from negotiator.model.plan import Plan, Reason, Why
from negotiator.model.snapshot import Abilities, Snapshot
from policies.corrections import Corrections
from policies.policy import Policy

EVERY_CORRECTION = Corrections(fill_slots=True, no_stranding=True, true_quotas=True, settle=True)
UNMATCHABLE = (Reason.JOB_REQUIREMENTS, Reason.SLOT_REQUIREMENTS, Reason.TOO_BIG)
_BY_WEIGHT = (Reason.QUOTA, Reason.CEILING, Reason.FAIR_SHARE)
_TEMPORARY = (Reason.BUSY, Reason.FAIR_SHARE, Reason.RETIREMENT, Reason.RESERVED, Reason.GANG_INCOMPLETE)


@frozen(slots=False, eq=False)
class Trial:
    """One job, or the members of one gang, to be tried in `pool`, which holds the slots and any other
    jobs.
    """

    jobs: tuple[ClassAd, ...]
    pool: Snapshot
    policy: Policy
    templates: tuple[SlotTemplate, ...] = ()
    engine: Negotiator = field(factory=Negotiator)  # shared by variants of a trial, to reuse its cache

    @cached_property
    def gang(self) -> Gang | None:
        return gang_of(self.jobs[0]) if gang_key(self.jobs[0]) else None

    @property
    def needed(self) -> int:
        """How many jobs must start together. No trial needs more slots than this from one template."""
        return max(1, self.gang.minimum) if self.gang else 1

    def sample_slots(self) -> Slots:
        """Return the pool's slots, plus one new slot from each template."""
        nodes = [node for template in self.templates for node in template.nodes(1)]
        return Slots(SlotListing(self.policy), [*self.pool.slots, *nodes], self.pool.now, self.pool.seed)

    def obstacle(self) -> Why | None:
        """Return why the jobs do not start in one cycle, with every template grown, or None if they do."""
        stop_if_late()
        nodes = [node for template in self.templates for node in template.nodes(self.needed)]
        pool = self.pool
        snapshot = evolve(pool, slots=(*pool.slots, *nodes), jobs=(*pool.jobs, *self.jobs))
        plan = self.engine.negotiate(snapshot, self.policy)
        own = {job_key(job) for job in self.jobs}
        if any(match.key in own for match in plan.matches):
            return None
        reasons = (why for key, why in idle_reasons(plan) if key in own)
        return next(reasons, Why(Reason.BUSY, "It takes no part in the cycle."))

    def lasting_obstacle(self) -> Why | None:
        """Like `obstacle`, but ignore quota and share refusals that would go away by themselves.

        A dynamic quota grows with the pool, and HTCondor's own rules overcharge for a partitionable slot
        until it fills. So the jobs are tried again with the pool at its full weight, and then with exact
        charging.
        """
        why = self.obstacle()
        if why is None or why.reason not in _BY_WEIGHT:
            return why
        fillers = [ad for template in self.templates for ad in _filler_slot(template, self)]
        weighed = evolve(self, pool=evolve(self.pool, slots=(*self.pool.slots, *fillers)))
        if fillers:
            why = weighed.obstacle()
        if why and self.policy.corrections != EVERY_CORRECTION:
            why = evolve(weighed, policy=evolve(self.policy, corrections=EVERY_CORRECTION)).obstacle()
        return why


class WhatIfPools:
    """Makes trials in better pools than today's: empty, past its start delays, and fully grown."""

    def __init__(self, snapshot: Snapshot, policy: Policy, jobs: Sequence[ClassAd]) -> None:
        self._policy, self._engine = policy, Negotiator()
        self.templates = templates_in(snapshot.slots)
        self._pool = Snapshot(
            vacant_slots(snapshot, policy),
            (),
            snapshot.now,
            seed=snapshot.seed,
            abilities=Abilities(evict=False, hold_room=False),
            memory=Memory(snapshot.memory.accounts),
        )
        self._best_case = BestCase([*self._pool.slots, *(template.ad for template in self.templates), *jobs])

    @property
    def has_slots(self) -> bool:
        return bool(self._pool.slots or self.templates)

    def empty(self, jobs: Sequence[ClassAd]) -> Trial:
        """A trial in the pool with no job running."""
        return Trial(with_gang_attributes(jobs), self._pool, self._policy, engine=self._engine)

    def in_time(self, jobs: Sequence[ClassAd]) -> Trial:
        """A trial in the empty pool, with every start delay over and every time window open."""
        best_case = self._best_case
        return Trial(
            best_case.of_ads(with_gang_attributes(jobs)),
            self._best_case_pool,
            best_case.of_policy(self._policy),
            engine=self._engine,
        )

    def grown(self, jobs: Sequence[ClassAd]) -> Trial:
        """A trial in the best possible pool: as `in_time`, plus all the slots that templates can add."""
        trial = self.in_time(jobs)
        templates = tuple(evolve(each, ad=self._best_case.of_ads([each.ad])[0]) for each in self.templates)
        return evolve(trial, jobs=with_new_slots_anywhere(trial.jobs, templates), templates=templates)

    @cached_property
    def _best_case_pool(self) -> Snapshot:
        return evolve(self._pool, slots=self._best_case.of_ads(self._pool.slots))


def is_final(why: Why) -> bool:
    """Whether this refusal, met in the best possible pool, proves that the job can never run."""
    return why.reason not in _TEMPORARY and not why.gave_up


def idle_reasons(plan: Plan) -> Iterator[tuple[JobKey, Why]]:
    for row in plan.unmatched:
        why = row.why
        yield from ((JobKey(job, row.schedd), why) for job in row.jobs)


def with_gang_attributes(jobs: Iterable[ClassAd]) -> tuple[ClassAd, ...]:
    """Give gang members the attributes that they inherit from their gang ad.

    They are marked as expanded, so that the cycle does not apply the gang ad again over a trial's edits.
    """
    return tuple(
        job
        if gang_key(job) is None or "GangCluster" in job
        else as_member(job, role_of(job, gang_of(job))).updated({"GangCluster": 0})
        for job in jobs
    )


def group_identical(jobs: Iterable[ClassAd], slots: Slots) -> list[Request]:
    """Group the jobs so that those of one group match the same slots and ask for the same resources."""
    requests = group_alike(jobs)
    for request in requests:
        reads = {"numapolicy", "numaresources"}
        fit(slots, request.jobs.first.ad, reads)
        requests += request.split(reads | {f"request{name}" for name in slots.hands_out})
    return requests


def _filler_slot(template: SlotTemplate, trial: Trial) -> Iterator[ClassAd]:
    """Yield a slot that accepts no job but has the weight of the template's slots that the trial omits.

    With it, dynamic quotas are as large as they would be in the fully grown pool.
    """
    if (count := template.addable - trial.needed) > 0:
        slots = Slots(SlotListing(trial.policy), template.nodes(1), trial.pool.now, trial.pool.seed)
        cpus = template.ad.number("Cpus", 1) if slots.partitionable[0] else 1
        size = {"PartitionableSlot": True, "Cpus": cpus * count, "SlotWeight": float(slots.weight[0]) * count}
        yield template.ad.updated({"Name": f"the rest of {template.name}", "Requirements": False, **size})
