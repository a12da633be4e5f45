"""Runs the gang controller in an HTCondor pool, once in each cycle.

The queue belongs to a schedd, so the controller cannot change jobs directly. It gates a member by holding
back its match, stops one by vacating its claim, and removes one by asking its schedd.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.members import gang_key
from negotiator.model.gang.state import GangKey, GangRecord
from negotiator.model.gang.variables import GANG_IS_OVER
from negotiator.model.jobs import JobKey, JobStatus, is_idle, job_id, job_key, submitter_of
from negotiator.model.memory import Memory
from negotiator.model.plan import Cause, Eviction, Match, Plan, Reason, Unmatched, Why
from negotiator.pools.gang_controller import assignments
from negotiator.pools.gang_controller.failures import to_stop
from negotiator.pools.gang_controller.rules import apply_rules
from negotiator.pools.gang_controller.starting import free_to_start
from negotiator.pools.gang_controller.state import GangState, PoolDefaults
from negotiator.pools.gang_controller.status import GangHealth, describe
from negotiator.pools.gang_controller.variables import GangVariables, match_attributes
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.errors import PeerError, printable
from negotiator.pools.htcondor.delivery.member_queues import MemberQueues
from negotiator.pools.htcondor.delivery.sender import MatchBatch, MatchSender
from negotiator.pools.htcondor.delivery.watched_gang import WatchedGang
from negotiator.pools.htcondor.peers import startd
from negotiator.pools.htcondor.peers.claim_ids import GRACE_SECONDS
from negotiator.pools.htcondor.query.pool_query import PoolAds
from negotiator.pools.htcondor.settings import PoolSettings
from negotiator.pools.schedd.job_states import status_of
from negotiator.workloads.to_schedd.limits import not_done_there

_FORGET_SECONDS = 600  # after a gang was last seen; its schedd may only have missed a cycle

_log = logging.getLogger(__name__)


class HTCondorGangs:
    """A cycle calls `observe`, then `review` with its plan, and then `note_delivery`."""

    def __init__(self, sender: MatchSender) -> None:
        self.published: Mapping[GangKey, GangHealth] = {}
        self.submitters: set[str] = set()
        """The submitters that have had a gang."""
        self.is_unfinished = False
        """Whether another cycle soon would get a gang further."""
        self.not_removed: list[Unmatched] = []
        """What to tell the members that their schedds would not remove."""
        self._sender = sender
        self._queues = MemberQueues()
        self._gangs: dict[GangKey, WatchedGang] = {}
        self._present: dict[GangKey, WatchedGang] = {}  # those that the last cycle saw
        self._due: list[WatchedGang] = []  # the present gangs to which this cycle applies the rules
        self._starting: dict[JobKey, WatchedGang] = {}

    @property
    def held_slots(self) -> set[str]:
        return {own.match.slot for gang in self._present.values() for own in gang.matches.held}

    def observe(self, ads: PoolAds, memory: Memory, now: int) -> tuple[list[ClassAd], Memory]:
        """Update the gangs from the pool's ads. Return the jobs and the memory that the cycle is to see."""
        records = {record.key: record for record in memory.gangs}
        self._gangs = {key: it for key, it in self._gangs.items() if now < it.seen_at + _FORGET_SECONDS}
        self._present = {}
        for key, members in _by_gang(member for queue in ads.queues for member in queue.members).items():
            self._note_submitter(members)
            with suppress(InputError):  # the cycle says what is wrong with it
                self._see(key, members, records.get(key), now)
        self._queues.use(self._site, ads.schedds)
        self._queues.note_ends(self._present.values())
        hidden: set[JobKey] = set()
        for gang in self._present.values():
            gang.matches.follow(gang.jobs, self._sender.sent.pending, now)
            gang.matches.note_free_room(self._sender.slots)
            hidden.update(self._not_to_be_matched(gang, now))
        jobs = [job for job in ads.jobs if job_key(job) not in hidden] if hidden else ads.jobs
        return jobs, self._for_the_cycle(memory, records, jobs, now)

    def review(self, plan: Plan) -> tuple[list[MatchBatch], list[Eviction]]:
        """Take over the plan's matches of gang members, and apply the controller's rules.

        Return the matches to send now, and the evictions of gangs that ran below their minimum for too long.
        """
        self._take_matches(plan)
        in_flight, fates = {match.job for match in plan.memory.in_flight}, self._sender.sent.fates()
        batches, evictions = [], []
        self._starting, self.not_removed = {}, []
        self._due = [gang for gang in self._present.values() if gang.due <= plan.now and not gang.vanished]
        for gang in self._due:
            gang.matches.drop_unless(in_flight)
            with _containing_errors(gang):
                state = gang.state(plan.now, self._defaults(gang), fates)
                apply_rules(state, may_add_jobs=False)
                gang.record = state.record
                gang.was_started |= state.placed.is_whole
                evictions += self._undo(gang, state)
                self._stop_and_remove(gang, state)
                if not state.changed and not gang.unwanted and (batch := self._batch(gang, state)):
                    batches.append(batch)
        for gang in self._queues.remove_unwanted(self._due):
            self._vacate(gang, gang.unwanted, at_once=True)
            for name, why in gang.unwanted.items():
                over = Why(Reason.GANG_INCOMPLETE, f"{GANG_IS_OVER}: {why}.", permanent=True)
                self.not_removed.append(Unmatched.of([name], over, gang.key.schedd))
        return batches, evictions

    def note_delivery(self, sent: Collection[JobKey], plan: Plan) -> tuple[set[JobKey], set[JobKey]]:
        """Return the jobs whose matches are held, and those whose matches were given up."""
        fresh, fates = {match.key for match in plan.matches}, self._sender.sent.fates()
        for key, gang in self._starting.items():
            if key in sent:
                gang.matches.mark_sent(key.id, gang.jobs[key.id].integer("NumJobCompletions", 0))
            elif key in fresh:
                gang.matches.drop(key.id)
            else:
                gang.matches.retry_later(key.id, plan.now)
        held, dropped = set[JobKey](), set[JobKey]()
        self.is_unfinished = False
        for gang in self._due:
            with _containing_errors(gang):
                self._note_result(gang, gang.state(plan.now, self._defaults(gang), fates))
            held.update(own.match.key for own in gang.matches.held)
            dropped, gang.matches.dropped = dropped | gang.matches.dropped, set()
        self.published = {key: gang.health for key, gang in self._present.items() if gang.health}
        return held, dropped

    @property
    def _site(self) -> PoolSettings:
        return self._sender.collector.site

    def _note_submitter(self, members: Sequence[ClassAd]) -> None:
        offers = filter(None, map(self._sender.offers.singles.get, map(job_key, members)))
        names = {offer.submitter.name for offer in offers}
        self.submitters |= names or {submitter_of(members[0], self._site.policy.uid_domain)}

    def _see(self, key: GangKey, members: Sequence[ClassAd], record: GangRecord | None, now: int) -> None:
        gang = self._gangs.get(key) or WatchedGang(key, record)
        if gang.is_another(members):
            gang = WatchedGang(key, None)
        is_new = not gang.seen_at
        gang.see(members, now)
        for warning in not_done_there(members) if is_new else ():  # condor_submit gives no such warning
            _log.warning("Of %s", printable(f"{key.owner}'s jobs: {warning}", 500))
        self._gangs[key] = gang
        if gang.jobs:
            self._present[key] = gang

    def _not_to_be_matched(self, gang: WatchedGang, now: int) -> Iterator[JobKey]:
        """Yield the members to hide from the cycle.

        They are the idle members of a gang that is over or must wait before its next try, and the members
        that wait for their own old claims to end.
        """
        if gang.unwanted or gang.record.ending or gang.is_resting(now, self._site.knobs.gang_repair_time):
            yield from (job_key(job) for job in gang.jobs.values() if is_idle(job))
        for own in gang.matches.held:
            if own.leaving and not own.match.victims:
                yield own.match.key

    def _for_the_cycle(
        self, memory: Memory, records: dict[GangKey, GangRecord], jobs: Sequence[ClassAd], now: int
    ) -> Memory:
        shown = set(map(job_key, jobs)) if self._present else ()
        for key, gang in self._present.items():
            if key in records or gang.record.departures:
                own = [job for job in gang.jobs.values() if job_key(job) in shown]
                records[key] = assignments.corrected(records.get(key, GangRecord(key)), own, gang.record)
        held = [match for gang in self._present.values() for match in gang.matches.in_flight(now)]
        dropped = (key for gang in self._present.values() for key in gang.matches.dropped)
        memory = memory.settled({*dropped, *(match.job for match in held)})
        return evolve(memory, in_flight=(*memory.in_flight, *held), gangs=tuple(records.values()))

    def _take_matches(self, plan: Plan) -> None:
        """Hold the plan's matches of gang members, and vacate their victims ourselves.

        If the matches were sent as ordinary preemptions, each member would start alone as soon as its own
        victim had gone.
        """
        by_gang: dict[GangKey | None, list[Match]] = defaultdict(list)
        for match in plan.matches:
            if match.gang:
                by_gang[gang_key(match.ad)].append(match)
        slots, expiries = self._sender.slots, {match.job: match.expires_at for match in plan.memory.in_flight}
        for key, gang in self._present.items():
            if matches := by_gang.get(key):
                victims = {name for match in matches for name in match.victims}
                vacated = startd.vacate(self._site, [slots[name] for name in victims & slots.keys()])
                gone_by = max(expiries.get(match.key, plan.now) for match in matches)
                gang.matches.add(matches, gone_by if victims and vacated == victims else None)
                gang.due = plan.now
                self._sender.sent.forget(match.key for match in matches)

    def _defaults(self, gang: WatchedGang) -> PoolDefaults:
        """Return the controller's default times for this gang.

        It gets no time for a repair if a schedd started its members by itself, on an older claim.
        """
        is_mending = any(is_idle(gang.jobs[name]) for name in gang.matches.by_job)
        repair_time = self._site.knobs.gang_repair_time * (gang.was_started or is_mending)
        return PoolDefaults(math.ceil(repair_time + GRACE_SECONDS * is_mending), exit_time=0)

    def _note_result(self, gang: WatchedGang, state: GangState) -> None:
        """Record the gang's health after delivery, and when to apply the rules again.

        Any change that the rules now ask for is left to the next cycle.
        """
        apply_rules(state, may_add_jobs=False)
        state.record.requeues = gang.times_undone
        gang.health = describe(state, submitter_of(state.jobs[0], self._site.policy.uid_domain))
        gang.record = state.record
        is_starting = any(is_idle(gang.jobs[name]) for name in gang.matches.by_job)
        is_busy = is_starting or bool(state.changed or state.record.stopping)
        gang.due = state.now if is_busy else state.due or math.inf
        if not gang.unwanted:
            self.is_unfinished |= gang.due < state.now + self._site.policy.negotiator_interval

    def _undo(self, gang: WatchedGang, state: GangState) -> list[Eviction]:
        """Vacate the members that the rules have requeued. If no startd obeys, the repair goes on instead."""
        requeued = [name for name, job in state.changed.items() if is_idle(job)]
        running = [name for name in requeued if not is_idle(gang.jobs[name])]
        hosts = self._vacate(gang, running, at_once=True)
        for name in requeued:
            if running and not hosts:
                del state.changed[name]
            else:
                gang.matches.drop(name)
        if hosts:
            name = printable(f"{gang.key.owner}/{gang.key.name}")
            _log.warning("Gang %s runs below its minimum, and is undone", name)
            gang.note_undone(hosts, state.now)
        return [_eviction(gang.key, gang.jobs[job], slot, state.now) for job, slot in hosts.items()]

    def _stop_and_remove(self, gang: WatchedGang, state: GangState) -> None:
        stopping = {member.id: is_overdue for member, is_overdue in to_stop(state)}
        for at_once in (False, True):
            self._vacate(gang, [name for name in stopping if stopping[name] == at_once], at_once=at_once)
        for name in stopping.keys() & gang.matches.by_job.keys():
            gang.matches.by_job[name].is_restarting = True
        for name, job in state.changed.items():
            if status_of(job) is JobStatus.REMOVED:
                gang.matches.drop(name)
                gang.unwanted.setdefault(name, job.string("RemoveReason", ""))

    def _vacate(self, gang: WatchedGang, jobs: Collection[str], *, at_once: bool) -> dict[str, ClassAd]:
        """Return the slot of each member whose startd took the order."""
        if not jobs:
            return {}
        # Ask the slots where a job runs, because the job's owner can edit what its own ad says.
        ids = {gang.jobs[name].string("GlobalJobId", ""): name for name in jobs}
        claims = ((slot.string("GlobalJobId", "?"), slot) for slot in self._sender.slots.values())
        hosts = {ids[job]: slot for job, slot in claims if job in ids}
        vacated = startd.vacate(self._site, hosts.values(), at_once=at_once)
        return {name: slot for name, slot in hosts.items() if slot.string("Name") in vacated}

    def _batch(self, gang: WatchedGang, state: GangState) -> MatchBatch | None:
        """Return the matches of the members that may start. None starts while one still waits for room."""
        if not gang.matches.held or any(own.leaving is not None for own in gang.matches.held):
            return None
        if not (starting := list(free_to_start(state))):
            return None
        variables = GangVariables(state, dict(self._addresses(state)))
        matches = [gang.matches.by_job[member.id].match for member in starting]
        self._starting |= {match.key: gang for match in matches}
        told = {job_key(member.ad): match_attributes(variables.of(member)) for member in starting}
        return MatchBatch(matches, fenced=True, attributes=told)

    def _addresses(self, state: GangState) -> Iterator[tuple[str, str]]:
        """Yield each member with the IP address of its startd, since machines' names need not resolve."""
        for member in state.members:
            if slot := self._sender.slots.get(member.ad.string("RemoteHost", "")):
                with suppress(PeerError):
                    yield member.id, Address.parse(slot.string("MyAddress", "")).host


@contextmanager
def _containing_errors(gang: WatchedGang) -> Iterator[None]:
    """Log an error in one gang and drop its matches. Users write a gang's ads, so a fault in one must not end
    the whole pool's cycle.
    """
    try:
        yield
    except Exception:
        _log.exception("Gang %s could not be reviewed", printable(gang.key.name))
        for name in list(gang.matches.by_job):
            gang.matches.drop(name)


def _by_gang(members: Iterable[ClassAd]) -> dict[GangKey, list[ClassAd]]:
    gangs = defaultdict(list)
    for member in members:
        if key := gang_key(member):
            gangs[key].append(member)
    return gangs


def _eviction(key: GangKey, job: ClassAd, slot: ClassAd, now: int) -> Eviction:
    holder = slot.string("AccountingGroup") or slot.string("RemoteUser", "")
    rule = f"Gang {key.name} ran below its minimum, and the gap could not be filled."
    name, schedd = job_id(job), key.schedd or None
    return Eviction(name, slot.string("Name", ""), holder, None, Cause.GANG, now, rule=rule, schedd=schedd)
