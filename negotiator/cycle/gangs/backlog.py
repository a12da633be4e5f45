"""Refuses the gangs of a long queue by counting places, so that a full pool costs no search for each.

Roles that ask for the same things share one evaluation. A gang is searched for only when each of its roles
has enough places. Counting never refuses a gang that the search would place.
"""

from collections.abc import Callable, Hashable
from functools import partial
from hashlib import blake2b
from typing import NamedTuple, TypeVar

import numpy as np

from classads.ad import ClassAd
from negotiator.cycle.arrays import Mask, Reads, Rows
from negotiator.cycle.gangs import pausing, reasons, reservations
from negotiator.cycle.gangs.amounts import Matrix, matrix_of
from negotiator.cycle.gangs.domains import domains_of
from negotiator.cycle.gangs.kinds import SlotFit
from negotiator.cycle.gangs.numa import wants_one_node
from negotiator.cycle.gangs.problem import ProblemBuilder, hard_room_of, slots_for
from negotiator.cycle.gangs.reuse import Answers
from negotiator.cycle.gangs.supply import MatchCounts, places_in, room_now
from negotiator.cycle.matching import backfill
from negotiator.cycle.preemption import pslot, rules
from negotiator.cycle.slots import carving, devices
from negotiator.cycle.slots.claims import unpreemptable
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.gangs import CycleGang, RoleJobs
from negotiator.model.gang.description import Constraint
from negotiator.model.plan import Why

LONG_QUEUE = 16
"""With more waiting gangs than this, they are counted first. Fewer are all searched, for fuller reasons."""

_T = TypeVar("_T")
_UNKNOWN = object()
# Of what the negotiator inserts in a job, these change only when the ledger does.
_OF_THE_SUBMITTER = (
    *("submitteruserprio", "submittorprio", "submitteruserresourcesinuse"),
    *("submittergroup", "submittergroupquota", "submittergroupresourcesinuse"),
)


class _Uncountable(Exception):
    """Only the search can judge this gang."""


class _SuitableSlots:
    """The slots that suit a role. The digest changes if the empty pool's answer for the role could change."""

    def __init__(self, cycle: Cycle, job: ClassAd, reads: Reads) -> None:
        fit, rows = SlotFit(cycle, cycle.slots.exact, job), cycle.empty_pool_rows
        self.slots, self.slots_when_empty, self.takes = fit.fits, fit.fits_when_empty, fit.takes
        self.is_plain = not (wants_one_node(job) or job.entry("concurrencylimits"))
        gpus = []
        if devices.needs_certain_gpus(cycle.slots.exact, job, fit.reads):
            gpus = devices.suitable_sets(cycle.empty_pool.exact, job, fit.reads)
        self.digest = _digest(fit.could_ever_fit[rows], fit.takes[rows], np.array(list(map(hash, gpus))))
        reads |= fit.reads


class _RoleNeed(NamedTuple):
    """How many members a role needs, and where they may go."""

    jobs: RoleJobs
    need: int
    fit: _SuitableSlots
    packs: list[tuple[Constraint, Rows]]  # those that hold all its members, with each slot's domain


class _Places:
    """How many members of a role fit all the slots together. `each` says how many fit each slot."""

    def __init__(self, each: MatchCounts) -> None:
        self._each, self.total = each, int(each.sum())
        self._best: dict[int, int] = {}  # by the `id` of an array of domains, which lasts for the cycle

    def in_best_of(self, domains: Rows) -> int:
        if id(domains) not in self._best:
            self._best[id(domains)] = int(np.bincount(domains + 1, self._each)[1:].max(initial=0))
        return self._best[id(domains)]


class _Countable(NamedTuple):
    """A gang in the form in which its places are counted."""

    demands: list[_RoleNeed]
    domain_digests: list[bytes]


def counted_refusal(cycle: Cycle, gang: CycleGang) -> Why | None:
    """Return why a gang does not fit now, if the queue is long and counting shows it."""
    if len(cycle.gangs.by_request) <= LONG_QUEUE or not gang.all_wait:
        return None
    return _once(cycle, (gang, _moment(cycle)), lambda: _refusal(cycle, gang))


def _refusal(cycle: Cycle, gang: CycleGang) -> Why | None:
    try:
        demands = _once(cycle, gang, lambda: _countable(cycle, gang)).demands
        if not demands or any(_may_evict(cycle, gang, demand) for demand in demands):
            return None
        short = _shortfall(demands, partial(_places, cycle, gang, heed_reservations=True))
        if short is None:
            return None
        is_reserved = bool(cycle.ledger.reservations) and not _shortfall(
            demands, partial(_places, cycle, gang, heed_reservations=False)
        )
    except _Uncountable:
        return None
    return reasons.why_counted_out(cycle, gang, short, is_reserved=is_reserved)


def why_never(cycle: Cycle, gang: CycleGang, search: Callable[[], Why | None] | None = None) -> Why | None:
    """Return why a refused gang would not fit the empty pool either, or None if it would.

    `search` works that out. If the gang's places were counted and it fits, that answer is remembered until
    the slots that suit it change.
    """
    search = search or (
        lambda: reasons.why_never_placed(ProblemBuilder(cycle, gang, gang.submitter.group), None)
    )
    counted: _Countable | None = cycle.gangs.shared.get(gang)
    if not (counted and counted.demands and gang.all_wait):
        return search()
    description, room = gang.description, hard_room_of(cycle, gang)
    key = (
        description.structure,
        *(jobs.arrangement for jobs in gang.role_jobs),
        *(demand.fit.digest for demand in counted.demands),
        *counted.domain_digests,
        _once(cycle, "empty pool", lambda: _digest_of_empty_pool(cycle)),
    )
    known = cycle.cache.fitting_gangs
    least_room = known.get(key)
    if least_room is None or room < least_room:
        if never := search():
            return never
        known[key] = room
    return None


def could_reserve(cycle: Cycle, gang: CycleGang) -> bool:
    """Return whether a gang that counting refused has enough places among the slots that it might reserve."""
    outlasted = pausing.outlasted_before(cycle, gang)

    def most_room() -> tuple[Matrix, MatchCounts]:
        builder = ProblemBuilder(cycle, gang, gang.submitter.group)
        free, matches = reservations.forecast_for(builder, outlasted).most_room()
        return free[:, : len(cycle.slots.hands_out)], matches

    has_lapsed = bool(reservations.reserves_after(cycle, gang))
    room = _once(cycle, ("forecast", _moment(cycle), outlasted.tobytes(), has_lapsed), most_room)

    def places(demand: _RoleNeed) -> _Places:
        return _Places(places_in(*room, demand.fit.takes) * demand.fit.slots_when_empty)

    return _shortfall(cycle.gangs.shared[gang].demands, places) is None


def _countable(cycle: Cycle, gang: CycleGang) -> _Countable:
    """Describe a gang so that its places can be counted.

    The result has no demands if the gang's rules are too complex for its digests to show that it still fits.
    """
    description, slots = gang.description, cycle.slots.exact
    constraints = description.all_constraints()
    if (
        gang.solo
        or description.affinities
        or any(each.over or each.present for each in constraints)
        or slots_for(cycle, [jobs.first for jobs in gang.role_jobs]) is not slots
    ):
        return _Countable([], [])
    domains = {constraint: _domains(cycle, gang, constraint) for constraint in constraints}
    demands = []
    for jobs in gang.role_jobs:
        fit = _shared(cycle, "fit", jobs, lambda job, reads: _SuitableSlots(cycle, job, reads))
        if not fit.is_plain:
            return _Countable([], [])
        own = (*description.constraints, *(jobs.role.constraints if len(jobs.role.path) == 1 else ()))
        packs = [
            (each, domains[each][0])
            for each in own
            if each.required and not each.max_skew and jobs.role.path in each.roles
        ]
        demands.append(_RoleNeed(jobs, jobs.status.minimum, fit, packs))
    return _Countable(demands, [digest for _, digest in domains.values()])


def _shortfall(
    demands: list[_RoleNeed], places_of: Callable[[_RoleNeed], _Places]
) -> reasons.RoleShortfall | None:
    places = []
    for demand in demands:
        if (each := places_of(demand)).total < demand.need:
            return reasons.RoleShortfall(demand.jobs.role, demand.need, each.total)
        places.append(each)
    for demand, each in zip(demands, places, strict=True):
        for pack, domains in demand.packs:
            if (count := each.in_best_of(domains)) < demand.need:
                return reasons.RoleShortfall(demand.jobs.role, demand.need, count, pack)
    return None


def _places(cycle: Cycle, gang: CycleGang, demand: _RoleNeed, *, heed_reservations: bool) -> _Places:
    """Return how many members of a role fit now."""
    slots, moment, closed = cycle.slots.exact, _moment(cycle), None
    if heed_reservations and cycle.ledger.reservations:
        own = gang.key if gang.key in cycle.ledger.reservations else None
        closed = _shared(
            cycle,
            ("reserved", moment[1], gang.submitter, own),
            demand.jobs,
            lambda job, reads: backfill.intrusions(cycle, gang.submitter, job, reads, own),
        )
    supply = moment, None if closed is None else closed.tobytes()

    def room() -> tuple[Matrix, MatchCounts]:
        names = list(slots.hands_out)
        return room_now(cycle, matrix_of(carving.free_room(slots), names), names, closed)

    def count() -> _Places:
        return _Places(places_in(*_once(cycle, supply, room), demand.fit.takes) * demand.fit.slots)

    return _once(cycle, (supply, demand.fit), count)


def _may_evict(cycle: Cycle, gang: CycleGang, demand: _RoleNeed) -> bool:
    """Whether a role could evict any claim, or a guard might have to be named as its reason."""
    if (held := _once(cycle, "held", lambda: _preemptable(cycle))) is None:
        return False
    if cycle.guards.active:
        return True
    submitter = gang.submitter

    def finds_victims(job: ClassAd, reads: Reads) -> Mask:
        job = cycle.as_presented(job, submitter, submitter.group)
        found = rules.obtainable(cycle, submitter, job, held, reads)
        if cycle.may_merge:
            found = found | pslot.EvictableChildren(cycle, submitter, job, False, reads).hopeful()
        reads.difference_update(_OF_THE_SUBMITTER)
        return found

    found = _shared(cycle, ("victims", _moment(cycle), submitter), demand.jobs, finds_victims)
    return bool((found & (demand.fit.slots | cycle.slots.partitionable)).any())


def _preemptable(cycle: Cycle) -> Mask | None:
    """The claims that some job might preempt. None if no job can evict anything."""
    if not (cycle.may_evict and cycle.anything_held):
        return None
    held = cycle.held & ~cycle.slots.table.evaluate(unpreemptable(cycle.policy)).is_true()
    return held if cycle.may_merge or held.any() else None


def _domains(cycle: Cycle, gang: CycleGang, constraint: Constraint) -> tuple[Rows, bytes]:
    """Return each slot's domain, and a digest of the domains of the empty pool."""

    def find(job: ClassAd, reads: Reads) -> tuple[Rows, bytes]:
        rows = domains_of(cycle, constraint.by, job, reads).of_rows
        return rows, _digest(rows[cycle.empty_pool_rows])

    jobs = next((each for each in gang.role_jobs if each.role.path in constraint.roles), gang.role_jobs[0])
    return _shared(cycle, ("domains", constraint.by), jobs, find)


def _digest_of_empty_pool(cycle: Cycle) -> bytes:
    empty = cycle.empty_pool
    return _digest(*carving.free_room(empty).values(), empty.weight, empty.partitionable)


def _digest(*arrays: np.ndarray) -> bytes:
    return blake2b(b"".join(array.tobytes() for array in arrays), digest_size=16).digest()


def _moment(cycle: Cycle) -> tuple[int, Hashable]:
    """A key that changes with each match and reservation of the cycle."""
    return len(cycle.ledger.matches), tuple(cycle.ledger.reservations.values())


def _once(cycle: Cycle, key: Hashable, work: Callable[[], _T]) -> _T:
    found: _T = cycle.gangs.shared.get(key, _UNKNOWN)
    if found is _UNKNOWN:
        found = cycle.gangs.shared[key] = work()
    return found


def _shared(cycle: Cycle, question: Hashable, jobs: RoleJobs, work: Callable[[ClassAd, Reads], _T]) -> _T:
    """Answer a question once for all the roles that agree on the attributes that the answer reads."""
    answers: Answers[_T] = _once(cycle, question, Answers)
    keys, answer = answers.find(jobs.signature) or answers.add(jobs.signature, partial(_checked, work, jobs))
    if not jobs.varying.isdisjoint(keys):
        raise _Uncountable
    return answer


def _checked(work: Callable[[ClassAd, Reads], _T], jobs: RoleJobs, reads: Reads) -> _T:
    answer = work(jobs.first, reads)
    # What the negotiator inserts about a submitter changes during the cycle.
    if any(key.startswith("submitt") for key in reads):
        raise _Uncountable
    return answer
