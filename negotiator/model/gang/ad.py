"""Reads a gang ad, or says what is wrong with it."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from attrs import evolve

from classads.ad import ClassAd, from_record
from classads.errors import InputError
from classads.nodes import Expr, ListExpr, Literal, Record
from classads.values import UNDEFINED
from negotiator.model.gang.description import Constraint, Gang, Role, RoleAffinity, RolePath
from negotiator.model.gang.failure import check_failure_rule
from negotiator.model.gang.probe import probe_of
from negotiator.model.gang.variables import MASTER_PORT, MASTER_ROLE

MAX_MEMBERS = 100_000
MAX_ROLES = 100
MAX_CONSTRAINTS = 128
MAX_LISTED_CONSTRAINTS = 16  # in one `Pack` or `Spread`
MAX_NESTING = 4
SOLE_ROLE = "member"

_OF_AN_ENTRY = ("By", "Roles", "Required", "MaxSkew", "MaxPerDomain")
_OF_A_SPREAD = ("Over", "Present", "MinDomains", "AllowUndefined")
_AFFINITIES = ("RoleAffinity", "RoleAntiAffinity")
_NOT_INHERITED = (
    *("MyType", "Name", "Roles", "Replicas", "MinAvailable", "Pack", "Spread", "StartsAfter"),
    *("ScheduleTimeout", "TerminationDelay", "MinReplicas", "MaxReplicas", "DesiredReplicas"),
    *_AFFINITIES,
)


def is_gang_ad(ad: ClassAd) -> bool:
    """Return whether an ad describes a gang. An ad with no `MyType` does if it has `Roles`, so that it is
    not run as one job.
    """
    if (kind := ad.string("MyType")) is not None:
        return kind.lower() == "gang"
    roles = ad.expr("Roles")
    return isinstance(roles, ListExpr) and any(isinstance(role, Record) for role in roles.items)


def gang_name(ad: ClassAd) -> str:
    return ad.string("Name") or f"gang-{ad.integer('ClusterId', 0)}"


def read_gang(ad: ClassAd) -> Gang:
    """The gang that an ad describes. One with no `Roles` is its own only role."""
    name = gang_name(ad)
    try:
        return _gang(name, ad)
    except InputError as error:
        raise InputError(f"gang {name}: {error.cause}", fix=error.fix) from None


def roles_named(roles: Sequence[Role], name: str) -> list[Role]:
    """The roles, at any depth, with this name or with this dotted path (`prefill.leader`), in any case."""
    name = name.lower()
    every = (role for outer in roles for role in outer.walk())
    return [role for role in every if name in (role.name.lower(), ".".join(role.path).lower())]


def _gang(name: str, ad: ClassAd) -> Gang:
    where = "the gang"
    if ad.expr("Roles") is None:
        ad = ad.updated({"Name": SOLE_ROLE})
        roles: tuple[Role, ...] = (_role(ad, (), optional=False),)
        constraints: tuple[Constraint, ...] = ()
        total = None
        ads = {roles[0].path: ad}
    else:
        if _count(ad, "Replicas", where) not in (None, 1):
            raise InputError(
                "Replicas belongs to a role", fix="put the roles inside one that has the Replicas"
            )
        total = _count(ad, "MinAvailable", where)
        roles = _inner_roles(ad, (), optional=total is not None)
        constraints = _constraints(ad, roles, where)
        ads = dict(_role_ads(ad, roles))
    gang = Gang(
        name,
        tuple(_with_start_order(role, roles, ads) for role in roles),
        total or 0,
        constraints,
        _count(ad, "ScheduleTimeout", where),
        _count(ad, "TerminationDelay", where),
        affinities=tuple(
            _affinity(entry, kind, roles)
            for kind in _AFFINITIES
            for entry in _records(ad, kind, where, MAX_ROLES)
        ),
    )
    _check_size(gang)
    _check_start_order(gang)
    for role in gang.member_roles:
        if MASTER_ROLE in role.attributes:
            _known(gang.roles, role.attributes.string(MASTER_ROLE, ""), MASTER_ROLE)
    return gang


def _inner_ads(ad: ClassAd, where: str) -> list[ClassAd]:
    """The ads under `Roles`, each with what it inherits."""
    records = _records(ad, "Roles", where, MAX_ROLES)
    if not records:
        raise InputError(f"Roles of {where} is empty")
    inherited = ad.without(*_NOT_INHERITED)
    return [inherited.updated(record) for record in records]


def _role_ads(ad: ClassAd, roles: Sequence[Role]) -> Iterator[tuple[RolePath, ClassAd]]:
    for role, role_ad in zip(roles, _inner_ads(ad, ""), strict=True):
        yield role.path, role_ad
        if role.roles:
            yield from _role_ads(role_ad, role.roles)


def _inner_roles(ad: ClassAd, path: RolePath, *, optional: bool) -> tuple[Role, ...]:
    if len(path) >= MAX_NESTING:
        raise InputError(f"roles are nested more than {MAX_NESTING} deep")
    where = f"role {path[-1]}" if path else "the gang"
    roles = tuple(_role(inner, path, optional=optional) for inner in _inner_ads(ad, where))
    names = [role.name.lower() for role in roles]
    for role in roles:
        if names.count(role.name.lower()) > 1:
            raise InputError(f"{where} has two roles named {role.name}")
    return roles


def _role(ad: ClassAd, outer: RolePath, *, optional: bool) -> Role:
    name = ad.string("Name")
    if not name:
        raise InputError("a role has no Name", fix='add one, such as Name = "worker"')
    where, path = f"role {name}", (*outer, name)
    replicas = _count(ad, "Replicas", where)
    replicas = 1 if replicas is None else replicas
    needed = _count(ad, "MinAvailable", where)
    if needed is None:
        needed = 0 if optional else replicas
    role = Role(
        path,
        replicas,
        needed,
        ad.without(*_NOT_INHERITED),
        () if ad.expr("Roles") is None else _inner_roles(ad, path, optional=False),
        ready=ad.expr("Ready"),
        min_replicas=_count(ad, "MinReplicas", where),
        max_replicas=_count(ad, "MaxReplicas", where),
        desired_replicas=ad.expr("DesiredReplicas"),
    )
    _check_role(role)
    return evolve(role, constraints=_constraints(ad, role.roles or (role,), where))


def _check_role(role: Role) -> None:
    ordered = [
        ("MinAvailable", role.min_available, "Replicas", role.replicas),
        ("MinReplicas", role.min_replicas, "Replicas", role.replicas),
        ("Replicas", role.replicas, "MaxReplicas", role.max_replicas),
    ]
    for low_name, low, high_name, high in ordered:
        if low is not None and high is not None and low > high:
            raise InputError(f"role {role.name} has {low_name} = {low}, above its {high_name} = {high}")
    check_failure_rule(role.attributes)
    probe_of(role.attributes)
    if MASTER_PORT in role.attributes and not 1 <= role.attributes.integer(MASTER_PORT, 0) < 2**16:
        raise InputError(f"{MASTER_PORT} of role {role.name} must be a number from 1 to 65535")
    policy = role.attributes.get("NumaPolicy", "none")
    if not isinstance(policy, str) or policy.lower() not in ("single-numa", "none"):
        raise InputError(f'NumaPolicy of role {role.name} must be "single-numa" or "none", not {policy!r}')


def _constraints(ad: ClassAd, roles: Sequence[Role], where: str) -> tuple[Constraint, ...]:
    return tuple(
        _constraint(entry, kind, roles, f"{kind} of {where}")
        for kind in ("Pack", "Spread")
        for entry in _records(ad, kind, where, MAX_LISTED_CONSTRAINTS)
    )


def _constraint(ad: ClassAd, kind: str, roles: Sequence[Role], where: str) -> Constraint:
    by = _by(ad, _OF_AN_ENTRY + _OF_A_SPREAD * (kind == "Spread"), where)
    required = ad.get("Required", True)
    if not isinstance(required, int):
        raise InputError(f"Required in {where} must be true or false")
    is_cap = kind == "Spread" and "MaxPerDomain" in ad
    if is_cap and "MaxSkew" in ad:
        raise InputError(f"{where} has both MaxSkew and MaxPerDomain", fix="give each an entry of its own")
    limit = "MaxPerDomain" if is_cap else "MaxSkew"
    skew = _count(ad, limit, where)
    if skew == 0:
        raise InputError(f"{limit} in {where} must be at least 1")
    allows_undefined = ad.flag("AllowUndefined")
    if allows_undefined and not is_cap:
        raise InputError(f"AllowUndefined in {where} needs MaxPerDomain")
    return Constraint(
        by,
        _member_paths(ad, "Roles", roles, where),
        bool(required),
        (skew or 1) if kind == "Spread" else None,
        is_cap,
        over=ad.expr("Over"),
        present=ad.expr("Present"),
        min_domains=_count(ad, "MinDomains", where) or 1,
        allows_undefined=allows_undefined,
    )


def _affinity(ad: ClassAd, kind: str, roles: Sequence[Role]) -> RoleAffinity:
    by = _by(ad, ("By", "Roles", "To"), kind)
    own, others = (_member_paths(ad, name, roles, kind) for name in ("Roles", "To"))
    if own & others:
        raise InputError(f"{kind} needs Roles and To, with no role in both", fix="or use Pack or Spread")
    return RoleAffinity(by, own, others, repels=kind == "RoleAntiAffinity")


def _by(ad: ClassAd, known: Sequence[str], where: str) -> Expr:
    """Return an entry's `By`, after checking that the entry has only `known` attributes."""
    for unknown in ad.without(*known):
        raise InputError(f"{where} has the unknown attribute {unknown}", fix=f"use {', '.join(known)}")
    by = ad.expr("By")
    if by is None or isinstance(by, Literal):
        raise InputError(f"{where} needs By, an expression over the slot", fix="write, say, By = TARGET.Rack")
    return by


def _member_paths(ad: ClassAd, listing: str, roles: Sequence[Role], where: str) -> frozenset[RolePath]:
    """The roles with members among those that an entry lists. Listing none means all."""
    named = [role for name in _names(ad, listing, where) for role in _known(roles, name, where)]
    return frozenset(inner.path for role in named or roles for inner in role.walk() if not inner.roles)


def _with_start_order(role: Role, roles: Sequence[Role], ads: dict[RolePath, ClassAd]) -> Role:
    """Resolve `StartsAfter`. A name that several roles have means the one beside this role, if any."""
    where = f"StartsAfter of role {role.name}"
    earlier: list[RolePath] = []
    for name in _names(ads[role.path], "StartsAfter", f"role {role.name}"):
        paths = [named.path for named in _known(roles, name, where)]
        earlier += [path for path in paths if path[:-1] == role.path[:-1]] or paths
    inner = tuple(_with_start_order(inner, roles, ads) for inner in role.roles)
    return evolve(role, starts_after=tuple(earlier), roles=inner)


def _check_start_order(gang: Gang) -> None:
    waits: TopologicalSorter[tuple[RolePath, str]] = TopologicalSorter()
    for role in gang.walk():
        starts, ready = (role.path, "starts"), (role.path, "ready")
        waits.add(starts, *((path, "ready") for path in role.starts_after))
        waits.add(ready, starts, *((inner.path, "ready") for inner in role.roles))
        for inner in role.roles:
            waits.add((inner.path, "starts"), starts)
    try:
        waits.prepare()
    except CycleError as error:
        names = list(dict.fromkeys(path[-1] for path, _ in reversed(error.args[1])))
        raise InputError(f"StartsAfter makes a loop: {' -> '.join([*names, names[0]])}") from None


def _check_size(gang: Gang) -> None:
    if not gang.size:
        raise InputError("it has no members")
    if gang.size > MAX_MEMBERS:
        raise InputError(f"it has {gang.size} members, more than the limit of {MAX_MEMBERS}")
    if sum(1 for _ in gang.walk()) > MAX_ROLES:
        raise InputError(f"it has more than {MAX_ROLES} roles")
    if sum(gang.wanted_of(role) for role in gang.walk() if role.roles) > MAX_MEMBERS:
        raise InputError(f"it has more than {MAX_MEMBERS} inner gangs")
    if len(gang.all_constraints()) > MAX_CONSTRAINTS:
        raise InputError(f"it has more than {MAX_CONSTRAINTS} entries of Pack and Spread")
    if gang.min_available > gang.size:
        raise InputError(f"MinAvailable = {gang.min_available} is above its {gang.size} Replicas in all")


def _known(roles: Sequence[Role], name: str, where: str) -> list[Role]:
    named = roles_named(roles, name)
    if not named:
        known = ", ".join(role.name for outer in roles for role in outer.walk())
        raise InputError(f"{where} names the unknown role {name}", fix=f"use one of: {known}")
    return named


def _count(ad: ClassAd, name: str, where: str) -> int | None:
    if ad.expr(name) is None:
        return None
    value = ad[name]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, int) or isinstance(value, bool) or value < 0:
        raise InputError(f"{name} of {where} must be a whole number, 0 or more, not {ad.expr(name)}")
    if name.endswith("Replicas") and value > MAX_MEMBERS:
        raise InputError(f"{name} of {where} is {value}, more than the limit of {MAX_MEMBERS}")
    return value


def _names(ad: ClassAd, name: str, where: str) -> list[str]:
    value = ad.get(name, [])
    items = value if isinstance(value, list) else [value]
    names = [item for item in items if isinstance(item, str)]
    if len(names) < len(items):
        raise InputError(
            f"{name} of {where} must list role names", fix=f'write, say, {name} = {{ "worker" }}'
        )
    return names


def _records(ad: ClassAd, name: str, where: str, limit: int) -> list[ClassAd]:
    """A list of nested ads, unevaluated. A lone ad counts as a list of one."""
    expr = ad.expr(name)
    if expr is None or expr is Literal(UNDEFINED):
        return []
    items: tuple[Expr, ...] = expr.items if isinstance(expr, ListExpr) else (expr,)
    if len(items) > limit:
        raise InputError(f"{name} of {where} has more than {limit} entries")
    records = [item for item in items if isinstance(item, Record)]
    if len(records) < len(items):
        raise InputError(
            f"{name} of {where} must be a list of ads", fix=f"write {name} = {{ [ ... ], [ ... ] }}"
        )
    return [from_record(record) for record in records]
