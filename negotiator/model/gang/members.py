"""Expands a gang ad into its member jobs, and finds the gang, role and position of a job."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count

from classads.ad import ClassAd, from_record
from classads.errors import InputError
from classads.nodes import Expr, Logical, Parentheses, Record, literal
from classads.parser import parse
from negotiator.model.gang.ad import SOLE_ROLE, is_gang_ad, read_gang, roles_named
from negotiator.model.gang.description import Gang, Position, Role, RolePath
from negotiator.model.gang.state import GangKey
from negotiator.model.gang.variables import HAS_GANG_MATCH
from negotiator.model.jobs import JobStatus, schedd_of, user_of

_FILES = ("In", "Out", "Err", "UserLog")
_FILE_MACROS = {"cluster": "ClusterId", "process": "ProcId"} | {
    name.lower(): name for name in ("ClusterId", "ProcId", "GangName", "GangRole", "GangIndex")
}
_FILE_MACRO = re.compile(rf"(?<!\$)\$\(({'|'.join(_FILE_MACROS)})\)", re.IGNORECASE | re.ASCII)


def expand(ad: ClassAd) -> list[ClassAd]:
    """The jobs that an ad stands for: a gang ad's members, numbered as written, or else the ad itself."""
    if not is_gang_ad(ad):
        return [ad]
    gang = read_gang(ad)
    templates = {role.path: member_template(ad, gang, role) for role in gang.member_roles}
    return [
        templates[position.role.path].updated({"ProcId": proc, "GangIndex": position.index})
        for proc, position in enumerate(positions(gang))
    ]


def job_count(ads: Sequence[ClassAd]) -> int:
    """Count the jobs that `expand` would give, without making them. A malformed gang counts as one."""
    total = len(ads)
    for ad in filter(is_gang_ad, ads):
        with suppress(InputError):
            total += read_gang(ad).size - 1
    return total


def member_template(ad: ClassAd, gang: Gang, role: Role) -> ClassAd:
    """A member of this role, lacking only `ProcId` and `GangIndex`."""
    is_unique = len(roles_named(gang.roles, role.name)) == 1
    defaults = ClassAd({"ClusterId": 0, "JobStatus": int(JobStatus.IDLE), "Requirements": True})
    files = {
        name: _per_member(text)
        for name in _FILES
        if _FILE_MACRO.search(text := role.attributes.string(name, ""))
    }
    return defaults.updated(role.attributes).updated(
        {
            **files,
            "MyType": "Job",
            "Gang": literal(ad),
            "GangName": gang.name,
            "GangCluster": ad.integer("ClusterId", 0),
            "GangRole": role.name if is_unique else ".".join(role.path),
        }
    )


def _per_member(file_name: str) -> Expr:
    """Turn a name such as `out.$(GangIndex)` into an expression that gives each member's own."""
    texts = _FILE_MACRO.split(file_name)
    parts = (
        _FILE_MACROS[text.lower()] if place % 2 else str(literal(text)) for place, text in enumerate(texts)
    )
    return parse(f"strcat({', '.join(parts)})")


def positions(gang: Gang) -> Iterator[Position]:
    """Yield every member's position, in the order written."""
    taken: Counter[RolePath] = Counter()

    def within(roles: Sequence[Role], inner: tuple[int, ...]) -> Iterator[Position]:
        for role in roles:
            for replica in range(role.replicas if role.size else 0):
                if role.roles:
                    yield from within(role.roles, (*inner, replica))
                else:
                    yield Position(role, taken[role.path], inner)
                    taken[role.path] += 1

    return within(gang.roles, ())


def position_of(gang: Gang, role: Role, index: int) -> Position:
    """Return the position of a role's member from its index. An index past the last inner gang falls in a
    further one.
    """
    enclosing = gang.lineage(role)[:-1] if len(role.path) > 1 else []
    inner: list[int] = []
    rest = index // max(role.replicas, 1)
    for outer in reversed(enclosing[1:]):
        rest, replica = divmod(rest, max(outer.replicas, 1))
        inner.append(replica)
    return Position(role, index, (rest, *reversed(inner)) if enclosing else ())


def numbered(gang: Gang, role: Role, indices: Sequence[int], taken: Iterable[int] = ()) -> list[Position]:
    """Return the positions of a role's members.

    A member keeps the index that it has. One with a negative index gets the lowest that is neither among
    `indices` nor `taken`.
    """
    used = {*indices, *taken}
    free = (index for index in count() if index not in used)
    return [position_of(gang, role, next(free) if index < 0 else index) for index in indices]


def positions_of(gang: Gang, jobs: Sequence[ClassAd], taken: Iterable[Position] = ()) -> list[Position]:
    """Return the position of each job, going by its `GangRole` and `GangIndex`."""
    roles: dict[str | None, Role] = {}
    places: dict[RolePath, list[int]] = defaultdict(list)
    for place, job in enumerate(jobs):
        if (name := job.string("GangRole")) not in roles:
            roles[name] = role_of(job, gang)
        places[roles[name].path].append(place)
    found: dict[int, Position] = {}
    taken = list(taken)
    for role in gang.member_roles:
        stated = [jobs[place].integer("GangIndex", -1) for place in places[role.path]]
        used = (position.index for position in taken if position.role.path == role.path)
        found.update(zip(places[role.path], numbered(gang, role, stated, used), strict=True))
    return [found[place] for place in range(len(jobs))]


def gang_key(job: ClassAd) -> GangKey | None:
    """Which gang a job belongs to, if any, even a malformed one."""
    carried = job.expr("Gang")
    if not isinstance(carried, Record) and not (job.get("GangName") or job.get("GangSize")):
        return None
    name = job.string("GangName") or (_name_in(carried) if isinstance(carried, Record) else None)
    owner = user_of(job, "").partition("@")[0]
    name = name or f"gang-{job.integer('ClusterId', 0)}"
    return GangKey(name, owner, max(0, job.integer("GangCluster", 0)), schedd_of(job) or "")


def gang_of(job: ClassAd) -> Gang:
    """The gang that a member describes, by `Gang` or by `GangSize`."""
    key, carried = gang_key(job), job.expr("Gang")
    name = key.name if key else ""
    if isinstance(carried, Record):
        return _carried_gang(name, carried)
    size = job.integer("GangSize", 0)
    if size < 1:
        raise InputError(
            f"gang {name}: its jobs need a GangSize of 1 or more, or a Gang ad",
            fix="add +GangSize = N, the number of jobs that must start together",
        )
    return _carried_gang(name, Record(("Replicas",), (literal(size),)))


def role_of(job: ClassAd, gang: Gang) -> Role:
    """A member's role. Where the gang has only one, `GangRole` may be left out."""
    roles, name = gang.member_roles, job.string("GangRole")
    if len(roles) == 1 and (name is None or roles[0].name == SOLE_ROLE):
        return roles[0]
    named = roles_named(roles, name or "")
    named = [role for role in named if ".".join(role.path) == name] or named
    if len(named) != 1:
        fault = "no GangRole" if name is None else f"the {'ambiguous' if named else 'unknown'} role {name}"
        known = ", ".join(".".join(role.path) for role in roles)
        raise InputError(f"gang {gang.name}: a job has {fault}", fix=f"set GangRole to one of: {known}")
    return named[0]


def as_member(job: ClassAd, role: Role) -> ClassAd:
    """A plain job with what it inherits: its own attributes win, and both `Requirements` must hold."""
    if job.expr(HAS_GANG_MATCH) not in (None, literal(True)):  # it is true of any match that we make
        job = job.updated({HAS_GANG_MATCH: True})
    if job.expr("GangCluster") is not None:
        return job
    inherited = {entry.name: entry.expr for entry in role.attributes.entries if job.entry(entry.key) is None}
    own, roles = job.expr("Requirements"), role.attributes.expr("Requirements")
    if own is None and roles is None:
        inherited["Requirements"] = literal(True)
    elif own is not None and roles is not None and own is not roles:
        inherited["Requirements"] = _both(own, roles)
    return job.updated(inherited) if inherited else job


def _both(left: Expr, right: Expr) -> Expr:
    return Logical("&&", (Parentheses(left), Parentheses(right)))


@lru_cache(maxsize=1024)
def _name_in(carried: Record) -> str | None:
    return from_record(carried).string("Name")


@lru_cache(maxsize=1024)
def _carried_gang(name: str, carried: Record) -> Gang:
    return read_gang(from_record(carried).updated({"Name": name}))
