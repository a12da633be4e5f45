"""The matches of one gang's members. Each is held back until its member may start, and is kept after that,
so that a member that dies can be sent to the same slot again.
"""

from collections import Counter
from collections.abc import Collection, Container, Iterator, Mapping, Sequence

from attrs import define, evolve

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey, JobStatus
from negotiator.model.memory import InFlight
from negotiator.model.plan import Match

_PATIENCE = 120  # seconds for which a match waits for a claim to end, or for its schedd to offer the job
_Slots = Mapping[str, ClassAd]


@define
class MemberMatch:
    match: Match
    deaths: int = 0  # how often the member had died when the match was sent
    is_sent: bool = False
    claim: str | None = None  # the slot on which the member runs
    is_restarting: bool = False  # we have vacated the member, and it is to come back
    leaving: tuple[str, ...] | None = None  # while it waits for its room: the claims that must end first
    expires_at: int | None = None  # when to give up; None if it waits only for the controller


class MemberMatches:
    def __init__(self) -> None:
        self.by_job: dict[str, MemberMatch] = {}
        self.dropped: set[JobKey] = set()
        """The jobs whose held matches were given up."""

    @property
    def held(self) -> list[MemberMatch]:
        return [each for each in self.by_job.values() if not each.is_sent]

    def add(self, matches: Sequence[Match], vacated_by: int | None) -> None:
        """Hold these matches. If their victims were vacated, `vacated_by` is when those should be gone."""
        for match in matches:
            leaving = None if vacated_by is None else match.victims
            self.by_job[match.job] = MemberMatch(match, leaving=leaving, expires_at=vacated_by)
            self.dropped.discard(match.key)

    def drop(self, job: str) -> None:
        if (dropped := self.by_job.pop(job, None)) and not dropped.is_sent:
            self.dropped.add(dropped.match.key)

    def mark_sent(self, job: str, deaths: int) -> None:
        self.by_job[job] = MemberMatch(self.by_job[job].match, deaths, is_sent=True)

    def retry_later(self, job: str, now: int) -> None:
        self.by_job[job].expires_at = self.by_job[job].expires_at or now + _PATIENCE

    def follow(self, jobs: Mapping[str, ClassAd], on_their_way: Container[JobKey], now: int) -> None:
        """Bring the matches up to date with the members' ads, which are given by id."""
        for name, own in list(self.by_job.items()):
            job = jobs.get(name, ClassAd())
            status = job.integer("JobStatus")
            if status == JobStatus.RUNNING and own.is_sent:
                own.claim = job.string("RemoteHost")
            elif status != JobStatus.IDLE or now >= (own.expires_at or now + 1):
                self.drop(name)
            elif own.is_sent and (own.is_restarting or job.integer("NumJobCompletions", 0) > own.deaths):
                leaving = (own.claim or own.match.slot,)
                match = evolve(own.match, victims=(), preempts=None)
                self.by_job[name] = MemberMatch(match, leaving=leaving, expires_at=now + _PATIENCE)
            elif own.is_sent and own.match.key not in on_their_way:
                self.drop(name)

    def note_free_room(self, slots: _Slots) -> None:
        """Stop waiting for the claims that have ended, once the slot's ad shows their resources as free."""
        waiting = [own for own in self.held if own.leaving is not None]
        needed: Counter[tuple[str, str]] = Counter()
        for own in waiting:
            needed.update({(own.match.slot, name): amount for name, amount in own.match.takes.items()})
        short = {
            slot
            for (slot, name), amount in needed.items()
            if slot in slots and slots[slot].number(name, amount) < amount
        }
        for own in waiting:
            if own.match.slot not in short and not any(_is_claimed(slots, it) for it in own.leaving or ()):
                own.match, own.leaving, own.expires_at = evolve(own.match, victims=()), None, None

    def in_flight(self, now: int) -> Iterator[InFlight]:
        """Yield the held matches as matches in flight, so that a cycle does not give their room to others."""
        for match in (own.match for own in self.held):
            room = match.takes, match.limits, match.victims, match.gpus
            yield InFlight(match.key, match.slot, match.submitter, match.cost, now + _PATIENCE, *room)

    def drop_unless(self, in_flight: Collection[JobKey]) -> None:
        """Drop each unsent match whose job is not `in_flight`: its slot is gone, or another job has it."""
        for own in self.held:
            if own.match.key not in in_flight and (own.leaving is None or own.match.victims):
                self.drop(own.match.job)


def _is_claimed(slots: _Slots, name: str) -> bool:
    return name in slots and slots[name].string("State") in ("Claimed", "Preempting")
