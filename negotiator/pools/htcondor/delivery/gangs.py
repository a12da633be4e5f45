"""Keeps gangs whole in an HTCondor pool, where each member claims its slot separately and any claim can
fail.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from attrs import define, evolve

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.census import Census
from negotiator.model.gang.members import gang_key, gang_of, positions_of
from negotiator.model.gang.state import GangKey, GangStatus, PlacementPhase
from negotiator.model.jobs import JobKey, JobStatus, is_idle, job_key
from negotiator.model.memory import Memory
from negotiator.model.plan import Cause, Eviction, Match, Plan
from negotiator.pools.htcondor.cedar.errors import printable
from negotiator.pools.htcondor.peers import startd
from negotiator.pools.htcondor.peers.claim_ids import GRACE_SECONDS
from negotiator.pools.htcondor.settings import PoolSettings

_MAX_REST_SECONDS = 3600

_log = logging.getLogger(__name__)


def by_gang(members: Iterable[ClassAd]) -> dict[GangKey, list[ClassAd]]:
    gangs = defaultdict(list)
    for member in members:
        if key := gang_key(member):
            gangs[key].append(member)
    return gangs


class PendingGangs:
    """Holds back the matches of gangs whose victims are still leaving.

    If they were sent as ordinary preemptions, each member would start alone as soon as its own victim had
    gone.
    """

    def __init__(self) -> None:
        self._gangs: list[Sequence[Match]] = []

    def __bool__(self) -> bool:
        return bool(self._gangs)

    @property
    def slots(self) -> set[str]:
        return {match.slot for matches in self._gangs for match in matches}

    def admit(self, matches: Sequence[Match], slots: Mapping[str, ClassAd], site: PoolSettings) -> bool:
        """Vacate a gang's victims and hold back its matches. Return False if a startd refuses the command."""
        victims = {name for match in matches for name in match.victims}
        if not victims or startd.vacate(site, [slots[name] for name in victims & slots.keys()]) != victims:
            return False
        self._gangs.append(matches)
        return True

    def holding_room(self, memory: Memory) -> Memory:
        """Return the memory with each pending gang's matches expiring together. A gang that has lost one
        match loses all.
        """
        expiries = {match.job: match.expires_at for match in memory.in_flight}
        whole = []
        for matches in self._gangs:
            keys = [match.key for match in matches]
            if all(key in expiries for key in keys):
                whole.append(matches)
                expiries |= dict.fromkeys(keys, max(expiries[key] for key in keys))
            else:
                memory = memory.settled(set(keys))
        self._gangs = whole
        if not whole:
            return memory
        return evolve(
            memory, in_flight=tuple(evolve(m, expires_at=expiries[m.job]) for m in memory.in_flight)
        )

    def release(self, slots: Mapping[str, ClassAd]) -> list[Sequence[Match]]:
        """Remove and return the gangs whose victims have all gone, as matches that preempt nobody."""

        def is_clear(matches: Sequence[Match]) -> bool:
            victims = (slots[name] for match in matches for name in match.victims if name in slots)
            return all(victim.string("State") not in ("Claimed", "Preempting") for victim in victims)

        clear = [matches for matches in self._gangs if is_clear(matches)]
        self._gangs = [matches for matches in self._gangs if matches not in clear]
        return [[evolve(match, victims=()) for match in matches] for matches in clear]


@define
class _History:
    was_started: bool = False  # whole, or by us
    short_since: int | None = None
    times_undone: int = 0
    undone_at: float = -math.inf


class GangMonitor:
    """Vacates a gang that has run below its minimum for too long, and backs off from one that keeps doing
    so.

    Replacing a lost member is the cycle's work.
    """

    def __init__(self) -> None:
        self._histories: dict[GangKey, _History] = {}

    @property
    def is_anxious(self) -> bool:
        return any(history.short_since is not None for history in self._histories.values())

    def is_resting(self, key: GangKey, now: int, site: PoolSettings) -> bool:
        """Return whether a gang must wait before it is matched again. The wait begins at its second failure,
        and doubles with each.
        """
        history = self._histories.get(key, _History())
        rest: float = site.knobs.gang_repair_time * (2 ** min(history.times_undone - 1, 16) - 1)
        return now < history.undone_at + min(rest, _MAX_REST_SECONDS)

    def review(
        self,
        gangs: Mapping[GangKey, Sequence[ClassAd]],
        slots: Collection[ClassAd],
        plan: Plan,
        site: PoolSettings,
    ) -> list[Eviction]:
        """Vacate the gangs that stayed below their minimum, and return the evictions.

        Members that a schedd started by itself, on a reused claim, are vacated without waiting for a
        repair.
        """
        self._histories = {key: self._histories.get(key) or _History() for key in gangs}
        statuses = {JobKey(status.first_job, status.schedd): status for status in plan.gangs}
        on_their_way = {match.job for match in plan.memory.in_flight}
        evictions = []
        for key, members in gangs.items():
            history = self._histories[key]
            status = next(filter(None, map(statuses.get, map(job_key, members))), None)
            is_mending = any(is_idle(member) and job_key(member) in on_their_way for member in members)
            history.was_started |= is_mending or (
                status is not None and status.phase is PlacementPhase.RUNNING
            )
            if not (status and _is_short(status, members, is_mending)):
                history.short_since = None
                continue
            history.short_since = history.short_since or plan.now
            patience = site.knobs.gang_repair_time * history.was_started + GRACE_SECONDS * is_mending
            is_news = plan.now > history.undone_at + GRACE_SECONDS  # else the ads may be from before
            if is_news and plan.now >= history.short_since + patience:
                evictions += self._undo(key, members, slots, plan.now, site)
        return evictions

    def _undo(
        self, key: GangKey, members: Sequence[ClassAd], slots: Iterable[ClassAd], now: int, site: PoolSettings
    ) -> list[Eviction]:
        # The slots say where a job runs. Its own word on that is its owner's to edit.
        jobs = {member.string("GlobalJobId", ""): member for member in _running(members)}
        hosts = [slot for slot in slots if slot.string("GlobalJobId") in jobs]
        vacated = startd.vacate(site, hosts, at_once=True)
        if vacated:
            _log.warning(
                "Gang %s runs below its minimum, and is undone", printable(f"{key.owner}/{key.name}")
            )
            self._histories[key] = _History(times_undone=self._histories[key].times_undone + 1, undone_at=now)
        gone = (slot for slot in hosts if slot.string("Name") in vacated)
        return [_eviction(key, jobs[slot.string("GlobalJobId", "")], slot, now) for slot in gone]


def _is_short(status: GangStatus, members: Sequence[ClassAd], is_mending: bool) -> bool:
    """Return whether a gang runs below its minimum. Unlike the cycle, this does not count matches that have
    yet to start, since a repair can fail repeatedly.
    """
    is_hopeful = is_mending or status.phase is PlacementPhase.RESERVED
    return status.phase is PlacementPhase.BROKEN or (is_hopeful and _runs_in_part(_running(members)))


def _runs_in_part(running: Sequence[ClassAd]) -> bool:
    try:
        return bool(running) and not Census(gang := gang_of(running[0]), positions_of(gang, running)).is_whole
    except InputError:  # a malformed gang has no minimum
        return False


def _running(members: Iterable[ClassAd]) -> list[ClassAd]:
    return [member for member in members if member.integer("JobStatus") == JobStatus.RUNNING]


def _eviction(key: GangKey, job: ClassAd, slot: ClassAd, now: int) -> Eviction:
    name, schedd = job_key(job)
    holder = slot.string("AccountingGroup") or slot.string("RemoteUser", "")
    rule = f"Gang {key.name} ran below its minimum, and the gap could not be filled."
    return Eviction(name, slot.string("Name", ""), holder, None, Cause.GANG, now, rule=rule, schedd=schedd)
