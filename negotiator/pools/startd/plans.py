"""Applies a cycle's plan. Each match is accepted or refused, and a gang's matches succeed or fail
together.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from negotiator.model.jobs import JobKey
from negotiator.model.plan import Cause, Eviction, Match
from negotiator.pools.startd import actions
from negotiator.pools.startd.events import Planned
from negotiator.pools.startd.match_check import MatchRefused, check_match
from negotiator.pools.startd.registry import Registry
from negotiator.pools.startd.state import Booking, Claim, EvictionNotice, Slot
from negotiator.pools.startd.transitions import Transitions


class _Evictions:
    """Finds the claim that each of a plan's evictions means.

    That is done before any match starts, because a new dynamic slot can reuse a victim's name.
    """

    def __init__(self, registry: Registry, plan: Planned, now: int) -> None:
        self._now = now
        self._victims: dict[str, JobKey] = {}
        self._by_slot = {eviction.slot: eviction for eviction in plan.evictions}
        self._by_preemptor: dict[str | None, list[Eviction]] = defaultdict(list)
        displaced = {name for match in plan.matches for name in match.victims}
        for eviction in plan.evictions:
            if eviction.slot not in displaced:
                self._by_preemptor[eviction.by].append(eviction)
        for name in displaced | self._by_slot.keys():
            slot = registry.find(name)
            claim = slot.claim_named(name) if slot else None
            meant = self._by_slot[name].job if name in self._by_slot else None
            if claim and meant in (None, claim.job.id):
                self._victims[name] = claim.job

    def victims(self, slot: Slot, match: Match) -> list[Claim]:
        """The match's victims that are still running on this slot."""
        jobs = {self._victims.get(name) for name in match.victims}
        return [claim for claim in slot.claims if claim.job in jobs]

    def notices_for(self, match: Match) -> dict[JobKey, EvictionNotice]:
        """Eviction notices for the match's victims, and for the rest of their gangs."""
        unexplained = EvictionNotice(
            match.preempts or Cause.RANK, "", self._now, match.job, match.submitter, True
        )
        notices = {self._victims[name]: unexplained for name in match.victims if name in self._victims}
        rows = [self._by_slot[name] for name in match.victims if name in self._by_slot]
        return notices | self._notices(rows + self._by_preemptor.get(match.job, []), match)

    def notices_without_match(self, matches: Sequence[Match]) -> dict[JobKey, EvictionNotice]:
        """Eviction notices for the plan's evictions that serve none of its matches."""
        matched = {match.job for match in matches}
        rows = [row for by, rows in self._by_preemptor.items() if by not in matched for row in rows]
        return self._notices(rows, None)

    def _notices(self, rows: list[Eviction], match: Match | None) -> dict[JobKey, EvictionNotice]:
        by, by_submitter = (match.job, match.submitter) if match else (None, None)
        return {
            self._victims[row.slot]: EvictionNotice(
                row.reason, row.rule, self._now, row.by or by, row.by_submitter or by_submitter, bool(match)
            )
            for row in rows
            if row.slot in self._victims
        }


def take_plan(step: Transitions, plan: Planned) -> None:
    evictions = _Evictions(step.registry, plan, step.now)
    for matches in _atomic_groups(plan.matches):
        try:
            slots = _check_all(step, matches, evictions)
        except MatchRefused as refusal:
            step.done.extend(actions.Refused(match, str(refusal)) for match in matches)
        else:
            _accept(step, matches, slots, evictions)
    for job, notice in evictions.notices_without_match(plan.matches).items():
        step.give_notice(job, notice)


def _atomic_groups(matches: Sequence[Match]) -> list[list[Match]]:
    units: dict[Hashable, list[Match]] = defaultdict(list)
    for position, match in enumerate(matches):
        units[(match.gang, match.submitter, match.schedd) if match.gang else position].append(match)
    return list(units.values())


def _check_all(step: Transitions, matches: list[Match], evictions: _Evictions) -> dict[str, Slot]:
    """Check the matches, and return their slots as they would be with the holds added. Changes nothing.

    As in a startd, jobs whose modified requests do not fit get what they asked for.
    """
    try:
        return _check_each(step, matches, evictions, modify=True)
    except MatchRefused:
        return _check_each(step, matches, evictions, modify=False)


def _check_each(
    step: Transitions, matches: list[Match], evictions: _Evictions, *, modify: bool
) -> dict[str, Slot]:
    registry = step.registry
    trial: dict[str, Slot] = {}
    seen: set[JobKey] = set()
    for match in matches:
        if match.key in registry.running or match.key in registry.booked or match.key in seen:
            raise MatchRefused(f"job {match.job} already has a slot")
        seen.add(match.key)
        slot = registry.find(match.slot)
        if slot is None:
            raise MatchRefused(f"{match.slot} is gone")
        slot = trial.get(slot.name, slot)
        victims = evictions.victims(slot, match)
        trial[slot.name] = check_match(slot, match, victims, matches[0].key, step.now, modify=modify)
    return trial


def _accept(step: Transitions, matches: list[Match], slots: dict[str, Slot], evictions: _Evictions) -> None:
    key = matches[0].key
    holds = {name: [hold for hold in slot.holds if hold.booking == key] for name, slot in slots.items()}
    for name, slot in slots.items():
        for earlier in step.registry.slots[name].holds:
            if earlier not in slot.holds:
                step.drop(earlier.booking, f"{name} prefers job {holds[name][0].match.job}")
    for name in slots:
        step.registry.put(step.registry.slots[name].with_holds(holds[name]))
    notices = {job: notice for match in matches for job, notice in evictions.notices_for(match).items()}
    for job, notice in notices.items():
        step.give_notice(job, notice)
    awaits = frozenset(victim for own in holds.values() for hold in own for victim in hold.victims)
    gone_at = max((_gone_at(step, job) for job in awaits), default=step.now)
    booking = Booking(key, tuple(slots), awaits, frozenset(notices), gone_at + step.settings.match_timeout)
    step.registry.put_booking(booking)
    if awaits:
        step.done.extend(actions.Booked(match, booking.expires_at) for match in matches)
    else:
        step.fulfil(key)


def _gone_at(step: Transitions, job: JobKey) -> int:
    """The latest time by which an evicted job should have left its slot."""
    terms = step.registry.locate(job)[1].terms
    return terms.kill_at(max(step.now, terms.signal_at)) + step.settings.killing_timeout
