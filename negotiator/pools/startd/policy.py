"""Evaluates a slot's policy for the job that it runs: retirement time, vacate time, PREEMPT and WANT_HOLD."""

import math

from classads.ad import ClassAd
from classads.scalar import NamesRead, evaluate
from classads.values import UNDEFINED, Value, is_true
from negotiator.pools.startd.state import RetirementTerms

DEFAULT_VACATE_TIME = 600
_LONGEST = 2**31 - 1  # seconds; a startd counts in 32 bits


class StartdPolicy:
    """Evaluates attributes of a slot and a job against each other. As in a startd, LastHeardFrom is
    undefined.
    """

    def __init__(self, slot: ClassAd, job: ClassAd, now: int) -> None:
        self._slot = slot.without("LastHeardFrom")
        self._job = job
        self._now = now
        self.slot_reads: set[str] = set()
        self.read_clock = False  # whether any result so far depended on the time

    def of_slot(self, name: str) -> Value:
        return self._evaluate(name, self._slot, self._job)

    def of_job(self, name: str) -> Value:
        return self._evaluate(name, self._job, self._slot)

    def rank(self) -> float:
        return float(as_number(self.of_slot("Rank")) or 0)

    def _evaluate(self, name: str, my: ClassAd, target: ClassAd) -> Value:
        entry = my.entry(name.lower())
        if entry is None:
            return UNDEFINED
        if entry.value is not None:
            return entry.value
        reads = NamesRead()
        value = evaluate(entry.expr, my, target, self._now, reads=reads)
        self.slot_reads |= reads.my if my is self._slot else reads.target
        self.read_clock |= reads.clock or reads.random
        return value


def as_number(value: Value) -> int | float | None:
    return value if isinstance(value, int | float) and not math.isnan(value) else None


def review(slot: ClassAd, job: ClassAd, started_at: int, now: int) -> tuple[RetirementTerms, bool]:
    """Return the job's present vacate terms, and whether PREEMPT is true."""
    policy = StartdPolicy(slot, job, now)
    granted = seconds(policy.of_slot("MaxJobRetirementTime"), 0)
    retirement = min(granted, seconds(policy.of_job("MaxJobRetirementTime"), granted))
    want_vacate = policy.of_slot("WANT_VACATE")
    graceful = want_vacate is UNDEFINED or is_true(want_vacate)
    offered = seconds(policy.of_slot("MachineMaxVacateTime"), DEFAULT_VACATE_TIME) if graceful else 0
    wanted = seconds(policy.of_job("JobMaxVacateTime"), offered) if graceful else 0
    preempt = is_true(policy.of_slot("PREEMPT"))
    return RetirementTerms(
        started_at + retirement, min(offered, wanted), wanted, graceful, policy.read_clock
    ), preempt


def wanted_hold(slot: ClassAd, job: ClassAd, now: int) -> tuple[str | None, int]:
    """The hold reason and subcode for a job that PREEMPT evicts. There is no reason without WANT_HOLD."""
    policy = StartdPolicy(slot, job, now)
    if not is_true(policy.of_slot("WANT_HOLD")):
        return None, 0
    reason, subcode = policy.of_slot("WANT_HOLD_REASON"), policy.of_slot("WANT_HOLD_SUBCODE")
    if not (isinstance(reason, str) and reason):
        reason = f"WANT_HOLD is true: {slot.expr('WANT_HOLD')}"
    return reason, subcode if isinstance(subcode, int) else 0


def seconds(value: Value, default: int) -> int:
    number = as_number(value)
    return default if number is None else int(min(max(number, 0), _LONGEST))
