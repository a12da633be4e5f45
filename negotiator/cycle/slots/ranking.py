"""The order in which a job tries the slots that it matches."""

from array import array
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from classads.ad import ClassAd
from classads.nodes import Expr, Reference, Select, walk
from classads.values import UNDEFINED, Value
from negotiator.cycle.arrays import Numbers, Reads, Rows
from negotiator.cycle.slots.base import BaseSlots
from negotiator.cycle.slots.table import Slots

_NO_JOB = ClassAd()
_FIRST_BATCH = 16


class MatchKind(IntEnum):
    """How a job would get a slot. Among slots of equal rank, the higher value wins."""

    NONE = 0
    PRIORITY = 1
    RANK = 2
    IDLE = 3


_IDLE = float(MatchKind.IDLE)


class RankKey(NamedTuple):
    """The sort key of a candidate slot. The greatest key is the best slot."""

    pre_job_rank: float
    job_rank: float
    post_job_rank: float
    kind: float
    minus_collateral: float
    preemption_rank: float
    minus_row: float  # rows are in order of name, which breaks ties

    @property
    def row(self) -> int:
        return -int(self.minus_row)


_as_rank_key = partial(tuple.__new__, RankKey)  # several times faster than the constructor


def single_precision(number: float) -> float:
    """HTCondor keeps the negotiator's ranks as 32-bit floats, so near values tie."""
    return array("f", [number])[0]


def best_first(slots: Slots, job: ClassAd, rows: Rows, kinds: Numbers, reads: Reads) -> Iterator[RankKey]:
    """Yield the keys of these rows, best first. Ranks are evaluated at once, but sorted lazily."""
    return _descending(_keys(slots, job, rows, kinds, reads), np.arange(len(rows)), 0, _FIRST_BATCH)


def all_in_order(slots: Slots, job: ClassAd, rows: Rows, kinds: Numbers) -> Rows:
    """All of these rows, best first."""
    return rows[np.lexsort(_keys(slots, job, rows, kinds, set())[::-1])[::-1]]


def _keys(slots: Slots, job: ClassAd, rows: Rows, kinds: Numbers, reads: Reads) -> tuple[Numbers, ...]:
    """One array for each field of `RankKey`."""
    policy, table = slots.policy, slots.table

    def knob_rank(expr: Expr | None) -> Numbers:
        if expr is None:
            return np.full(len(rows), -inf)
        with np.errstate(over="ignore"):
            ranks = table.evaluate(expr, as_ranked(slots, job), reads).numbers(-inf)[rows].astype(np.float32)
        return np.fmax(ranks, -inf, dtype=np.float64)

    job_rank = np.zeros(len(rows))
    if expr := job_rank_of(slots, job):
        job_rank = np.fmax(table.evaluate_from(job, expr, reads).numbers(0.0)[rows], -inf)
    kinds = kinds[rows]
    preempting = kinds != _IDLE
    among_victims = knob_rank(preemption_rank_of(slots) if preempting.any() else None)
    return (
        knob_rank(policy.negotiator_pre_job_rank),
        job_rank,
        knob_rank(policy.negotiator_post_job_rank),
        kinds,
        -slots.collateral[rows],
        np.where(preempting, among_victims, -inf),
        -rows.astype(np.float64),
    )


def rank_key_of(
    slots: BaseSlots, row: int, slot: ClassAd, job: ClassAd, kind: MatchKind, reads: Reads
) -> RankKey:
    """The sort key of one slot, evaluated on the ad given."""
    policy = slots.policy

    def knob(expr: Expr | None) -> Value:
        return slots.evaluate(expr, slot, as_ranked(slots, job), reads) if expr else UNDEFINED

    pre_job_rank, own = knob(policy.negotiator_pre_job_rank), job_rank_of(slots, job)
    job_rank = slots.evaluate_from(job, own, slot, reads) if own else UNDEFINED
    rank_key = idle_rank_key(slots, row, pre_job_rank, job_rank, knob(policy.negotiator_post_job_rank))
    if kind is MatchKind.IDLE:
        return rank_key
    return rank_key._replace(kind=kind, preemption_rank=preemption_rank(slots, slot, job, reads))


def preemption_rank(slots: BaseSlots, slot: ClassAd, job: ClassAd, reads: Reads) -> float:
    expr = preemption_rank_of(slots)
    return single_precision(_number(slots.evaluate(expr, slot, job, reads), -inf)) if expr else -inf


def idle_rank_key(
    slots: BaseSlots, row: int, pre_job_rank: Value, job_rank: Value, post_job_rank: Value
) -> RankKey:
    # round as HTCondor does
    pre, post = array("f", (_number(pre_job_rank, -inf), _number(post_job_rank, -inf)))
    return RankKey(pre, _number(job_rank, 0.0), post, _IDLE, -slots.collateral.item(row), -inf, -row)


def job_rank_of(slots: BaseSlots, job: ClassAd) -> Expr | None:
    return None if slots.policy.negotiator_ignore_job_ranks else job.expr("Rank")


def as_ranked(slots: BaseSlots, job: ClassAd) -> ClassAd:
    """The job as the rank knobs see it. With `NEGOTIATOR_IGNORE_JOB_RANKS` they see none of it."""
    return _NO_JOB if slots.policy.negotiator_ignore_job_ranks else job


def preemption_rank_of(slots: BaseSlots) -> Expr | None:
    return None if slots.policy.negotiator_ignore_job_ranks else slots.policy.preemption_rank


def _number(value: Value, default: float) -> float:
    if not isinstance(value, (int, float)):
        return default
    return float(value) if value == value else -inf


def _descending(keys: Sequence[Numbers], places: Rows, level: int, batch: int) -> Iterator[RankKey]:
    """Sort lazily: take about `batch` of the best by one key, and use the next key only for ties."""
    while len(places) > batch:
        key = keys[level][places]
        pivot = np.partition(key, -batch)[-batch]
        yield from _sorted(keys, places[key > pivot])
        yield from _descending(keys, places[key == pivot], level + 1, batch)
        places, batch = places[key < pivot], batch * 4
    yield from _sorted(keys, places)


def _sorted(keys: Sequence[Numbers], places: Rows) -> list[RankKey]:
    return sorted(map(_as_rank_key, zip(*[key[places].tolist() for key in keys], strict=True)), reverse=True)


_SLOT_RULES = ("requirements", "start", "withinresourcelimits", "rank", "consumptioncpus")
# HTCondor never treats these as job attributes, even if the slot does not define them.
_NEVER_SIGNIFICANT = frozenset(
    {
        *("my", "target", "currenttime", "lastheardfrom", "totaljobruntime", "offline", "kflops", "mips"),
        *("slotid", "dslotid", "partitionableslot", "dynamicslot", "jobcurrentstartdate", "jobstate"),
        *("remoteuser", "remoteowner", "remoteuserprio", "remoteuserfloor"),
        *("remoteuserresourcesinuse", "remotegroupresourcesinuse"),
        *("submitteruserprio", "submittorprio"),
        *("submitteruserresourcesinuse", "submittergroupresourcesinuse"),
    }
)


def reuses_lists(slots: BaseSlots) -> bool:
    """Whether HTCondor would reuse one job's list of slots for the next similar job.

    It does so within an autocluster, and autoclusters exist only if some rule reads a job attribute.
    """
    policy = slots.policy
    if not (policy.negotiator_matchlist_caching and slots.ads):
        return False
    knobs = (
        policy.preemption_requirements,
        policy.preemption_rank,
        policy.negotiator_pre_job_rank,
        policy.negotiator_post_job_rank,
    )
    if any(_names_the_job(rule, slots.ads[0]) for rule in knobs):
        return True
    seen = set()
    for ad in slots.ads:
        if (rules := ad.signature(_SLOT_RULES)) not in seen:
            seen.add(rules)
            if any(_names_the_job(ad.expr(name), ad) for name in _SLOT_RULES):
                return True
    return False


def _names_the_job(rule: Expr | None, slot: ClassAd) -> bool:
    nodes = list(walk(rule)) if rule else []
    names = {node.key for node in nodes if isinstance(node, Reference) and node.key not in slot}
    names |= {node.key for node in nodes if isinstance(node, Select) and _is_target(node.base)}
    return not names <= _NEVER_SIGNIFICANT


def _is_target(base: Expr) -> bool:
    return isinstance(base, Reference) and base.key == "target"
