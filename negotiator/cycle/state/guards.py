"""Opt-in limits on eviction: the guests' share, a guarantee that grows, and an hourly budget."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from negotiator.cycle.accounting.ledger import Ledger
from negotiator.cycle.arrays import TOLERANCE, Mask, Numbers, Reads
from negotiator.cycle.slots.offers import Victim
from negotiator.cycle.slots.table import Slots
from negotiator.cycle.state.gangs import GangIndex
from negotiator.model.jobs import JobKey, job_key, schedd_of
from negotiator.model.memory import EvictionCount, Memory
from negotiator.model.plan import Cause, Reason, Why
from negotiator.model.snapshot import Snapshot
from policies.policy import Policy

BUDGET_PERIOD = 3600
_ROLL_CALL_PERIOD = 86400
_LONGEST = 2**31 - 1


def guarantee_after(evictions: int, policy: Policy) -> int:
    """The seconds of running that are promised to a job that was evicted this often."""
    growth = policy.evicted_job_guarantee_growth ** min(evictions - 1, 100)
    return int(min(policy.evicted_job_guarantee * growth, _LONGEST))


def has_guards(policy: Policy) -> bool:
    return bool(
        policy.guest_min_share or policy.evicted_job_guarantee or policy.max_evictions_per_hour is not None
    )


class Guards:
    """What is spent of the share and the budget is read from the ledger, so a rollback restores it."""

    def __init__(
        self, snapshot: Snapshot, slots: Slots, ledger: Ledger, gangs: GangIndex, pool: float
    ) -> None:
        self._snapshot, self._slots, self._ledger, self._gangs = snapshot, slots, ledger, gangs
        self._policy = policy = slots.policy
        self._now = snapshot.now
        self._budget = policy.max_evictions_per_hour
        self._recent = [time for time in snapshot.memory.evicted_at if time > self._now - BUDGET_PERIOD]
        self.guests_due = policy.guest_min_share * pool
        self.active = bool(self.guests_due or policy.evicted_job_guarantee or self._budget is not None)
        self.stopped: dict[JobKey, Why] = {}
        """The jobs that a guard has kept from evicting, and why."""

    def guests_hold(self) -> float:
        """The weight of the guests' claims that are not on their way out."""
        return float(self._slots.weight[self._guests & ~self._ledger.taken].sum())

    def shielded(self, job: ClassAd, claims: Mask, reads: Reads) -> Mask:
        """Of the claims that this job could evict, those that it may not, even singly."""
        slots = self._slots
        shielded = np.zeros(len(slots), dtype=bool)
        if not self.active or not claims.any():
            return shielded
        if self._budget is not None and self._evictions_in_the_hour(self._lost([])) >= self._budget:
            self.stopped[job_key(job)] = self._over_budget()
            return claims
        if self.guests_due:
            is_sponsor = slots.table.attribute("Rank", job, reads).numbers(0.0) > 0
            spare = self.guests_hold() - self.guests_due + TOLERANCE
            shielded = claims & self._guests & is_sponsor & (slots.weight > spare)
            if shielded.any():
                self.stopped[job_key(job)] = self._below_guests_share()
        if (promised := claims & ~shielded & (self._promised_until > self._now)).any():
            self.stopped[job_key(job)] = self._promised(promised)
        return shielded | promised

    def allow(self, job: ClassAd, victims: Sequence[Victim]) -> bool:
        """Whether the job may evict all of these, with the gangs that would fall with them."""
        if not self.active or not victims:
            return True
        rows = [victim.claim.row for victim in victims if victim.claim.row is not None]
        unlisted = [victim.claim for victim in victims if victim.claim.row is None]
        lost = self._lost(rows)
        if self._budget is not None and self._evictions_in_the_hour(lost) + len(unlisted) > self._budget:
            self.stopped[job_key(job)] = self._over_budget()
            return False
        by_rank = any(victim.cause is Cause.RANK for victim in victims)
        if self.guests_due and by_rank and (unlisted or self._guests[rows].any()):
            left = self._slots.weight[self._guests & ~lost & ~self._ledger.taken].sum()
            if left - sum(claim.weight for claim in unlisted) < self.guests_due - TOLERANCE:
                self.stopped[job_key(job)] = self._below_guests_share()
                return False
        return True

    def remembered(self, memory: Memory) -> Memory:
        """The memory with this cycle's evictions in it."""
        if not (self.active or memory.evicted_at or memory.setbacks):
            return memory
        times = (*self._recent, *[self._now] * len(self._ledger.evictions))
        return evolve(
            memory,
            evicted_at=() if self._budget is None else times,
            setbacks=self._next_setbacks() if self._policy.evicted_job_guarantee else (),
        )

    @cached_property
    def _guests(self) -> Mask:
        return self._slots.claimed & (self._slots.table.attribute("CurrentRank").numbers(0.0) <= 0)

    @cached_property
    def _setbacks(self) -> dict[JobKey, EvictionCount]:
        return {setback.job: setback for setback in self._snapshot.memory.setbacks}

    @cached_property
    def _running(self) -> dict[JobKey, int]:
        ads, rows = self._slots.ads, np.flatnonzero(self._slots.claimed).tolist()
        return {JobKey(ads[row].string("JobId", ""), schedd_of(ads[row])): row for row in rows}

    @cached_property
    def _promised_until(self) -> Numbers:
        until = np.full(len(self._slots), -np.inf)
        for job, setback in self._setbacks.items():
            began = self._began_at(job)
            if began is not None and began >= setback.ordered_at:
                until[self._running[job]] = began + guarantee_after(setback.evictions, self._policy)
        return until

    def _began_at(self, job: JobKey) -> int | None:
        return self._slots.ads[self._running[job]].integer("JobStart") if job in self._running else None

    def _lost(self, rows: list[int]) -> Mask:
        """The claims that this cycle evicts, if it evicts these too."""
        row_of = self._slots.row_of
        lost = np.zeros(len(self._slots), dtype=bool)
        lost[[row_of[each.slot] for each in self._ledger.evictions if each.slot in row_of] + rows] = True
        for running_gang in self._gangs.running_gangs:
            falling = running_gang.falling(row for row in running_gang.members if lost[row])
            lost[list(running_gang.members if falling is None else falling)] = True
        return lost

    def _evictions_in_the_hour(self, lost: Mask) -> int:
        unlisted = sum(eviction.slot not in self._slots.row_of for eviction in self._ledger.evictions)
        return len(self._recent) + int(np.count_nonzero(lost)) + unlisted

    def _next_setbacks(self) -> tuple[EvictionCount, ...]:
        """A run counts once, however often it is ordered out. Jobs that have left the pool are forgotten."""
        setbacks = dict(self._setbacks)
        if overdue := [each for each in setbacks.values() if each.seen_at + _ROLL_CALL_PERIOD < self._now]:
            present = {*self._running, *map(job_key, self._snapshot.job_by_job().jobs)}
            for setback in overdue:
                del setbacks[setback.job]
                if setback.job in present:
                    setbacks[setback.job] = evolve(setback, seen_at=self._now)
        for job in (JobKey(each.job, each.schedd) for each in self._ledger.evictions if each.job):
            began, last = self._began_at(job), setbacks.get(job)
            if last is None or began is None or began >= last.ordered_at:
                setbacks[job] = EvictionCount(job, last.evictions + 1 if last else 1, self._now, self._now)
        return tuple(setbacks.values())

    def _over_budget(self) -> Why:
        spent = len(self._recent) + len(self._ledger.evictions)
        detail = f"It could preempt, but MAX_EVICTIONS_PER_HOUR is {self._budget}, with {spent} spent"
        if spent:
            detail += (
                f"; the next is free in {min(self._recent, default=self._now) + BUDGET_PERIOD - self._now} s"
            )
        return Why(Reason.RETIREMENT, f"{detail}.")

    def _below_guests_share(self) -> Why:
        return Why(
            Reason.RESERVED,
            f"It could preempt a guest, but GUEST_MIN_SHARE keeps {self.guests_due:g} for guests,"
            f" and they hold {self.guests_hold():g}.",
        )

    def _promised(self, claims: Mask) -> Why:
        row = int(np.where(claims, self._promised_until, np.inf).argmin())
        ad = self._slots.ads[row]
        setback = self._setbacks[JobKey(ad.string("JobId", ""), schedd_of(ad))]
        times = "once" if setback.evictions == 1 else f"{setback.evictions} times"
        return Why(
            Reason.RETIREMENT,
            f"It could preempt job {setback.job.id}, but that was evicted {times}, so EVICTED_JOB_GUARANTEE"
            f" gives it {guarantee_after(setback.evictions, self._policy)} s,"
            f" which end in {self._promised_until[row] - self._now:.0f} s.",
        )
