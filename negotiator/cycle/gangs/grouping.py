"""Groups a snapshot's jobs into gangs and plain jobs, and finds each member's state and slot."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from classads.parser import parse
from negotiator.cycle.gangs.numa import wants_one_node
from negotiator.cycle.jobs.index import group_alike
from negotiator.cycle.jobs.requests import GangRequest, IdleJob, IdleJobs
from negotiator.cycle.matching.exclusion import admitted
from negotiator.cycle.slots.cache import Cache
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.gangs import CycleGang, CycleMember, MemberState, RoleJobs
from negotiator.model.gang.ad import SOLE_ROLE, gang_name, is_gang_ad
from negotiator.model.gang.census import Census
from negotiator.model.gang.description import Gang, Position, Role, RolePath
from negotiator.model.gang.members import as_member, expand, gang_key, gang_of, numbered, position_of, role_of
from negotiator.model.gang.state import GangKey, GangRecord, GangStatus, PlacementPhase, role_status
from negotiator.model.jobs import (
    JobKey,
    JobStatus,
    is_idle,
    job_id,
    schedd_of,
    submitter_of,
    user_of,
)
from negotiator.model.plan import Reason, Unmatched
from negotiator.model.snapshot import Snapshot

_GANG_MARKERS = ("mytype", "roles", "gang", "gangname", "gangsize", "numapolicy")
_DESCRIPTION = ("gang", "gangname", "gangsize", "gangrole", "gangcluster", "user", "owner")
_LEAVING = parse('State =?= "Preempting" || member(Activity, {"Retiring", "Vacating", "Killing"})')
_STATES: dict[int, MemberState] = {
    JobStatus.IDLE: MemberState.WAITING,
    JobStatus.HELD: MemberState.AWAY,
    JobStatus.REMOVED: MemberState.AWAY,
    JobStatus.COMPLETED: MemberState.FINISHED,
}


def index_jobs(snapshot: Snapshot, cache: Cache) -> None:
    """Bring the job index up to date. It sets apart the jobs that are scheduled as gangs."""
    known: dict[object, bool] = {}

    def is_plain(ad: ClassAd) -> bool:
        markers = ad.signature(_GANG_MARKERS)
        if (plain := known.get(markers)) is None:
            plain = known[markers] = not (is_gang_ad(ad) or gang_key(ad) or wants_one_node(ad))
        return plain

    cache.jobs.update(snapshot.jobs + snapshot.requests, is_plain)


def claims_needed(snapshot: Snapshot, cache: Cache) -> set[str]:
    """The names and job ids of the claims that gangs, reservations and matches in flight must find by row."""
    memory, jobs = snapshot.memory, [*cache.jobs.others, *cache.jobs.running_with_a_limit()]
    return {
        *chain.from_iterable(cache.claims_needed.of(jobs, _ids_and_host)),
        *(name for match in memory.in_flight for name in (match.slot, *match.victims)),
        *(assignment.slot or "" for record in memory.gangs for assignment in record.postings.values()),
        *(record.key.name for record in memory.gangs),
        *(reservation.key.name for reservation in memory.reservations),
    }


def _ids_and_host(ad: ClassAd) -> tuple[str, ...]:
    with suppress(InputError):
        return (*map(job_id, expand(ad)), ad.string("RemoteHost", ""))
    return ()


def group_gangs(cycle: Cycle) -> None:
    """Add each gang to the cycle's index and to its submitter's queue."""
    cycle.cache.read_gangs.forget_unused()
    cycle.cache.fitting_gangs.forget_unused()
    grouper = _GangGrouper(cycle)
    gangs = grouper.gangs()
    for key in sorted(gangs):
        try:
            gang, demand = grouper.gang_from(key, gangs[key])
        except InputError as error:
            _refuse(cycle, key.name, [job.ad for job in _in_order(gangs[key])], error)
        else:
            _enqueue(cycle, gang, demand)


def gang_of_one(cycle: Cycle, job: IdleJob) -> CycleGang:
    """Wrap a waiting plain job as a gang of one."""
    key = _solo_key(job.ad)
    role = Role((SOLE_ROLE,), 1, 1, ClassAd())
    submitter = cycle.submitters.of(job.ad)
    member = CycleMember(job.id, Position(role, 0), _state_of(job), job)
    return CycleGang(Gang(key.name, (role,)), submitter, [member], GangRecord(key), solo=True)


def _state_of(job: IdleJob) -> MemberState:
    return _STATES.get(job.ad.integer("JobStatus", JobStatus.IDLE), MemberState.RUNNING)


def _solo_key(job: ClassAd) -> GangKey:
    return GangKey(job_id(job), user_of(job, "").partition("@")[0], -1, schedd_of(job) or "")


def _in_order(ads: Sequence[ClassAd]) -> list[IdleJob]:
    jobs = (job for request in group_alike(ads) for job in request.jobs)
    return sorted(jobs, key=lambda job: (job.cluster, job.proc))


def _expanded(ad: ClassAd) -> list[tuple[GangKey, ClassAd]] | InputError:
    try:
        return [(gang_key(job) or _solo_key(job), job) for job in expand(ad)]
    except InputError as error:
        return error


_Demand = tuple[int, float]
"""Some idle jobs that ask for the same: how many, and the weight of each."""


def _demand_of(cycle: Cycle, ads: Iterable[ClassAd]) -> list[_Demand]:
    return [(len(each.jobs), cycle.submitters.weight_asked(each.jobs.first.ad)) for each in group_alike(ads)]


class _ReadGang(NamedTuple):
    """What a gang's job ads say. It is kept between cycles while they stay the same objects."""

    ads: Sequence[ClassAd]  # kept alive, so that no other ad gets one of their ids
    description: Gang
    members: list[CycleMember]
    role_jobs: list[RoleJobs]
    idle: list[_Demand]
    is_complete: bool


def _read(cycle: Cycle, ads: Sequence[ClassAd], record: GangRecord) -> _ReadGang:
    jobs = _in_order(ads)
    description = gang_of(jobs[0].ad)
    members = _members_of(description, jobs, record)
    queued = [(member.position, member.job.ad) for member in members if member.job]
    by_role: dict[RolePath, list[tuple[Position, ClassAd]]] = defaultdict(list)
    for position, ad in queued:
        by_role[position.role.path].append((position, ad))
    role_jobs = [_role_jobs(description, own) for own in by_role.values()]
    idle = _demand_of(cycle, (ad for _, ad in queued if is_idle(ad)))
    is_complete = Census(description, (member.position for member in members)).is_whole
    return _ReadGang(ads, description, members, role_jobs, idle, is_complete)


def _role_jobs(description: Gang, members: list[tuple[Position, ClassAd]]) -> RoleJobs:
    role, ads = members[0][0].role, [ad for _, ad in members]
    arrangement = tuple(Counter(position.inner for position, _ in members).values())
    return RoleJobs(
        role, ads[0], _varying(ads), role_status(description, role, len(ads), waiting=len(ads)), arrangement
    )


def _varying(ads: Sequence[ClassAd]) -> frozenset[str]:
    """The attributes in which these ads may differ."""
    first, keys = ads[0], set[str]()
    for ad in ads[1:]:
        if ad.layout is first.layout:
            differing = [
                own for own, other in zip(ad.entries, first.entries, strict=True) if own is not other
            ]
        else:
            differing = [*ad.entries, *first.entries]
        keys.update(
            entry.key
            for entry in differing
            if entry.key not in keys and ad.expr(entry.key) is not first.expr(entry.key)
        )
    return frozenset(keys)


class _GangGrouper:
    def __init__(self, cycle: Cycle) -> None:
        self._cycle = cycle
        memory = cycle.snapshot.memory
        self._records = {record.key: record for record in memory.gangs}
        remembered = (*self._records, *(reservation.key for reservation in memory.reservations))
        self._solo_jobs = {JobKey(key.name, key.schedd or None) for key in remembered if key.cluster < 0}
        self._in_flight = {match.job: match for match in cycle.in_flight}

    def gangs(self) -> dict[GangKey, list[ClassAd]]:
        """The members of each gang."""
        index = self._cycle.cache.jobs
        gangs: dict[GangKey, list[ClassAd]] = defaultdict(list)
        ads = index.others
        for ad, expanded in zip(ads, self._cycle.cache.gang_jobs.of(ads, _expanded), strict=True):
            if isinstance(expanded, InputError):
                _refuse(self._cycle, gang_name(ad), [ad], expanded)
                continue
            for key, job in expanded:
                gangs[key].append(job)
        for solo in index.withdraw(self._solo_jobs):
            gangs[_solo_key(solo.ad)].append(solo.ad)
        return gangs

    def gang_from(self, key: GangKey, ads: list[ClassAd]) -> tuple[CycleGang, list[_Demand]]:
        """Return a gang, and what its idle jobs ask for."""
        cycle, record = self._cycle, self._records.get(key) or GangRecord(key)
        if (ids := {*record.postings, *record.unposted}) and ids.isdisjoint(map(job_id, ads)):
            record = record.while_waiting()  # the name is in use anew
        if key.cluster < 0:
            gang, idle = evolve(gang_of_one(cycle, _in_order(ads)[0]), record=record), []
        else:
            known = cycle.cache.read_gangs
            identity = frozenset(map(id, ads)), tuple(record.postings.items())
            read = known.get(identity)
            if not isinstance(read, _ReadGang):
                read = known[identity] = _read(cycle, ads, record)
            members = [CycleMember(m.id, m.position, m.state, m.job) for m in read.members]
            submitter = cycle.submitters.of(read.role_jobs[0].first)
            gang = CycleGang(read.description, submitter, members, record, role_jobs=read.role_jobs)
            gang.is_complete, idle = read.is_complete, read.idle
        for member in gang.members:
            if member.job and (member.state is not MemberState.WAITING or member.id in self._busy_ids):
                self._locate(gang, member, member.job)
        return gang, idle

    def _locate(self, gang: CycleGang, member: CycleMember, job: IdleJob) -> None:
        slots, assignment = self._cycle.slots, gang.record.postings.get(job.id)
        row = self._claims.get(job.key, self._claims.get(JobKey(job.id)))
        if match := self._in_flight.get(job.key):
            member.state, member.row = MemberState.STARTING, slots.row_of[match.slot]
            gang.awaits_victims |= bool(match.victims)
        elif (
            member.state is MemberState.WAITING
            and row is not None
            and slots.charged_to[row] == gang.submitter.name
        ):
            member.state, member.row = MemberState.RUNNING, row
        elif member.state is MemberState.RUNNING:
            named = job.ad.string("RemoteHost") or (assignment.slot if assignment else None)
            member.row = slots.row_of.get(named or "") if row is None else row
        if member.state is MemberState.RUNNING and member.row is not None and self._leaving[member.row]:
            member.state = MemberState.AWAY
        if member.row is not None:
            stated = slots.ads[member.row].integer("AssignedNumaNode", job.ad.integer("AssignedNumaNode"))
            member.numa_node = assignment.numa_node if assignment and stated is None else stated

    @cached_property
    def _busy_ids(self) -> set[str]:
        """The ids of the jobs that have a claim or a match in flight, whatever their ads say."""
        return {key.id for key in (*self._claims, *self._in_flight)}

    @cached_property
    def _claims(self) -> dict[JobKey, int]:
        slots = self._cycle.slots
        rows = np.flatnonzero(slots.claimed).tolist()
        return {
            JobKey(job, schedd_of(slots.ads[row])): row
            for row in rows
            if (job := slots.ads[row].string("JobId"))
        }

    @cached_property
    def _leaving(self) -> list[bool]:
        slots, taken = self._cycle.slots, self._cycle.ledger.taken
        ending = slots.changing_hands | slots.table.evaluate(_LEAVING).is_true()
        displaced = self._cycle.ledger.displaced
        ending[[row for row in np.flatnonzero(taken).tolist() if displaced[slots.names[row]]]] = True
        leaving: list[bool] = (ending & ~slots.partitionable).tolist()
        return leaving


def _members_of(description: Gang, jobs: list[IdleJob], record: GangRecord) -> list[CycleMember]:
    """Number a gang's jobs, and add the members that have finished and left the queue."""
    roles: dict[object, Role] = {}
    by_role: dict[RolePath, list[IdleJob]] = defaultdict(list)
    for job in jobs:
        signature = job.ad.signature(_DESCRIPTION), job.ad.string("GangRole")  # it may depend on ProcId
        if signature not in roles:
            if (own := gang_of(job.ad)) != description:
                raise InputError(
                    f"gang {description.name}: jobs {jobs[0].id} and {job.id} describe different gangs"
                )
            roles[signature] = role_of(job.ad, own)
        by_role[roles[signature].path].append(job._replace(ad=as_member(job.ad, roles[signature])))
    members = [
        member
        for role in description.member_roles
        for member in _of_role(description, role, by_role[role.path], record)
    ]
    present = {job.id for job in jobs}
    taken = {(member.position.role.path, member.position.index) for member in members}
    paths = {role.path: role for role in description.member_roles}
    return members + [
        CycleMember(
            name, position_of(description, paths[assignment.role], assignment.index), MemberState.FINISHED
        )
        for name, assignment in record.postings.items()
        if name not in present
        and assignment.role in paths
        and (assignment.role, assignment.index) not in taken
    ]


def _of_role(description: Gang, role: Role, jobs: list[IdleJob], record: GangRecord) -> Iterator[CycleMember]:
    def known(job: IdleJob) -> int:
        assignment = record.postings.get(job.id)
        stated = job.ad.integer("GangIndex", assignment.index if assignment else -1)
        return stated if stated < description.size + len(jobs) else -1

    for job, position in zip(jobs, numbered(description, role, list(map(known, jobs))), strict=True):
        yield CycleMember(job.id, position, _state_of(job), job)


def _enqueue(cycle: Cycle, gang: CycleGang, idle: list[_Demand]) -> None:
    index = cycle.gangs
    index.all.append(gang)
    for member in gang.members:
        if member.row is not None and member.numa_node is not None:
            index.on_numa_nodes.setdefault(int(cycle.slots.host[member.row]), []).append(member)
    waiting = gang.waiting()
    request = GangRequest(IdleJobs(member.job for member in waiting if member.job), frozenset())
    admitted(cycle, request, (member.job.ad for member in gang.members if member.job))
    if len(request.jobs) < len(waiting):
        kept = {job.id for job in request.jobs}
        for member in waiting:
            member.state = MemberState.WAITING if member.id in kept else MemberState.AWAY
    gang.all_wait = len(request.jobs) == len(gang.members)
    if request.jobs:
        gang.request = request
        index.by_request[request] = gang
        index.submitters.add(gang.submitter)
        gang.submitter.requests.append(request)
        if len(request.jobs) != sum(count for count, _ in idle):
            idle = _demand_of(cycle, (job.ad for job in request.jobs))
        for count, weight in idle:
            gang.submitter.idle_jobs += count
            gang.submitter.idle_weight += count * weight


def _refuse(cycle: Cycle, name: str, jobs: Sequence[ClassAd], error: InputError) -> None:
    detail = f"Malformed {error.cause}" + (f"; {error.fix}." if error.fix else ".")
    schedd, reason = schedd_of(jobs[0]), Reason.GANG_INCOMPLETE
    if idle := tuple(job_id(job) for job in jobs if is_idle(job)):
        cycle.set_aside.append(Unmatched(idle, reason, detail, schedd, permanent=True))
    submitter = submitter_of(jobs[0], cycle.policy.uid_domain)
    status = GangStatus(
        name,
        submitter,
        job_id(jobs[0]),
        PlacementPhase.WAITING,
        0,
        reason=reason,
        detail=detail,
        schedd=schedd,
    )
    cycle.gangs.malformed.append(status)
