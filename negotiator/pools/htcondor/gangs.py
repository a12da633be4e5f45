"""Gangs where claims are not atomic: start members together, watch them, and undo what stays partial."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang_members import GangKey, gang_key, gang_of, role_of
from negotiator.model.jobs import JobKey, JobStatus, is_idle, job_key
from negotiator.model.memory import Memory
from negotiator.model.plan import Cause, Eviction, Match, Plan, Reason
from negotiator.pools.htcondor import startd
from negotiator.pools.htcondor.cedar.errors import printable
from negotiator.pools.htcondor.site import Site

_STEPS = (2, 4, 8, 64)
_MAX_REST_SECONDS = 3600
_LACKING_ROOM = (Reason.GANG_NO_ROOM, Reason.TOPOLOGY, Reason.TOO_BIG)
_ACTIVE = (JobStatus.RUNNING, 6, 7)  # also while it transfers output, or is suspended

_log = logging.getLogger(__name__)


def by_gang(members: Iterable[ClassAd]) -> dict[GangKey, list[ClassAd]]:
    gangs = defaultdict(list)
    for member in members:
        if key := gang_key(member):
            gangs[key].append(member)
    return gangs


class Waves:
    """How many members may share a slot that has one claim id, and so must start one after the other.

    A new gang is first tried with the fewest that the free CPUs allow, then with more in each cycle.
    """

    def __init__(self) -> None:
        self.allowed = 1
        self._waiting: set[GangKey] = set()

    def restart_for_newcomers(
        self, gangs: Mapping[GangKey, Sequence[ClassAd]], slots: Collection[ClassAd]
    ) -> None:
        waiting = {key: idle for key, members in gangs.items() if (idle := list(filter(is_idle, members)))}
        if newcomers := waiting.keys() - self._waiting:
            free = [slot for slot in slots if slot.string("State") == "Unclaimed"]
            fewest = max(_fewest_waves(waiting[key], free) for key in newcomers)
            self.allowed = fewest if self.allowed == _STEPS[-1] else max(fewest, self.allowed)
        self._waiting = set(waiting)

    def widen_if_needed(self, plan: Plan, members: Iterable[ClassAd]) -> bool:
        """Whether the next cycle may place a gang that this one could not."""
        lacking = (group for group in plan.unmatched if group.reason in _LACKING_ROOM)
        keys = {JobKey(job, group.schedd) for group in lacking for job in group.jobs}
        is_needed = bool(plan.reservations) or not keys.isdisjoint(map(job_key, members))
        wider = next((step for step in _STEPS if step > self.allowed), self.allowed)
        earlier, self.allowed = self.allowed, wider if is_needed else 1
        return self.allowed > earlier


def _fewest_waves(members: Sequence[ClassAd], free: Iterable[ClassAd]) -> int:
    """A guess from CPUs alone. One if no number would do."""
    cpus = max(1, members[0].number("RequestCpus", 1))
    room = Counter(
        int(min(slot.number("Cpus", 0) // cpus, _STEPS[-1] if slot.flag("PartitionableSlot") else 1))
        for slot in free
    )
    seats = (sum(min(waves, each) * slots for each, slots in room.items()) for waves in range(1, _STEPS[-1]))
    return next((waves for waves, count in enumerate(seats, 1) if count >= len(members)), 1)


class Lobby:
    """Gangs whose victims are leaving. Sent as preemptions, their members would start as each victim went."""

    def __init__(self) -> None:
        self._gangs: list[Sequence[Match]] = []

    def __bool__(self) -> bool:
        return bool(self._gangs)

    @property
    def slots(self) -> set[str]:
        return {match.slot for matches in self._gangs for match in matches}

    def admit(self, matches: Sequence[Match], slots: Mapping[str, ClassAd], site: Site) -> bool:
        """Order the victims out. False if a startd will not take that from us."""
        victims = {name for match in matches for name in match.victims}
        if not victims or startd.vacate(site, [slots[name] for name in victims & slots.keys()]) != victims:
            return False
        self._gangs.append(matches)
        return True

    def holding_room(self, memory: Memory) -> Memory:
        """Each gang's matches stay in flight together, for as long as the slowest; or else none does."""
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
        """The gangs whose victims have all gone, as plain matches."""

        def is_clear(matches: Sequence[Match]) -> bool:
            victims = (slots.get(name, ClassAd()) for match in matches for name in match.victims)
            return all(victim.string("State") not in ("Claimed", "Preempting") for victim in victims)

        clear = [matches for matches in self._gangs if is_clear(matches)]
        self._gangs = [matches for matches in self._gangs if matches not in clear]
        return [[evolve(match, victims=()) for match in matches] for matches in clear]


class Watch:
    """Filling a gap is the cycle's work. This ends a gang whose gap stays open, and rests a repeater."""

    def __init__(self) -> None:
        self._broken_since: dict[GangKey, int] = {}
        self._started: set[GangKey] = set()  # by us
        self._undone: Counter[GangKey] = Counter()
        self._rests_until: dict[GangKey, int] = {}

    @property
    def is_anxious(self) -> bool:
        return bool(self._broken_since)

    def note_started(self, matches: Iterable[Match]) -> None:
        self._started.update(key for match in matches if (key := gang_key(match.ad)))

    def is_resting(self, key: GangKey, now: int) -> bool:
        return now < self._rests_until.get(key, 0)

    def inspect(self, gangs: Mapping[GangKey, Sequence[ClassAd]], now: int) -> None:
        broken = [key for key, members in gangs.items() if _is_broken(members)]
        self._broken_since = {key: self._broken_since.get(key, now) for key in broken}
        self._started &= gangs.keys()
        self._undone = Counter({key: times for key, times in self._undone.items() if key in gangs})
        self._rests_until = {key: until for key, until in self._rests_until.items() if until > now}

    def undo(
        self, gangs: Mapping[GangKey, Sequence[ClassAd]], slots: Iterable[ClassAd], plan: Plan, site: Site
    ) -> list[Eviction]:
        """Members that a schedd started by itself, on a claim that it reused, get no time for a repair."""
        patience = site.knobs.gang_repair_time
        due = [
            key
            for key, since in self._broken_since.items()
            if plan.now >= since + patience or key not in self._started
        ]
        if not due:
            return []
        # A job's own word on where it runs is its owner's to edit.
        hosts = {slot.string("GlobalJobId"): slot for slot in slots if slot.string("State") == "Claimed"}
        on_their_way = {match.job for match in plan.memory.in_flight}
        evictions = []
        for key in due:
            if not any(is_idle(member) and job_key(member) in on_their_way for member in gangs[key]):
                placed = [(job, hosts.get(job.string("GlobalJobId", ""))) for job in gangs[key]]
                evictions += self._vacate(key, [(job, slot) for job, slot in placed if slot], plan.now, site)
        return evictions

    def _vacate(
        self, key: GangKey, placed: list[tuple[ClassAd, ClassAd]], now: int, site: Site
    ) -> list[Eviction]:
        vacated = startd.vacate(site, [slot for _, slot in placed], at_once=True)
        if not vacated:
            return []
        _log.warning(
            "Gang %s of %s runs below its minimum, and is undone", printable(key.name), printable(key.owner)
        )
        rest = min(site.knobs.gang_repair_time * (2 ** min(self._undone[key], 16) - 1), _MAX_REST_SECONDS)
        self._rests_until[key] = now + int(rest)
        self._undone[key] += 1
        self._started.discard(key)
        return [_eviction(key, job, slot, now) for job, slot in placed if slot.string("Name") in vacated]


def _is_broken(members: Sequence[ClassAd]) -> bool:
    """Some run while others that are needed wait. Members that have left the queue are taken to be done."""
    running = [member for member in members if member.integer("JobStatus") in _ACTIVE]
    waiting = [
        member for member in members if member.integer("JobStatus") in (JobStatus.IDLE, JobStatus.HELD)
    ]
    if not (running and waiting):
        return False
    try:
        gang = gang_of(running[0])
        present = Counter(role_of(member, gang).path for member in running)
        absent = {role_of(member, gang).path for member in waiting}
    except InputError:
        return False
    short_roles = (role for role in gang.roles if role.path in absent and present[role.path] < role.minimum)
    return len(running) < gang.minimum or any(short_roles)


def _eviction(key: GangKey, job: ClassAd, slot: ClassAd, now: int) -> Eviction:
    name, schedd = job_key(job)
    holder = slot.string("AccountingGroup") or slot.string("RemoteUser", "")
    rule = f"Gang {key.name} ran below its minimum, and the gap could not be filled."
    return Eviction(name, slot.string("Name", ""), holder, None, Cause.GANG, now, rule=rule, schedd=schedd)
