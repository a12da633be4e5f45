"""Edit the gang ad that every member carries, to try a smaller or less constrained gang."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

from classads.ad import ClassAd, from_record
from classads.nodes import Expr, ListExpr, Record, literal
from classads.scalar import evaluate
from classads.values import ERROR, UNDEFINED
from negotiator.advice.templates import SlotTemplate
from negotiator.model.gang.ad import SOLE_ROLE
from negotiator.model.gang.description import RolePath

_Edit = Callable[[ClassAd, RolePath], ClassAd]


def with_minimums(members: Iterable[ClassAd], minimums: Mapping[RolePath, int]) -> tuple[ClassAd, ...]:
    """Set the `MinAvailable` of roles, by role path. The path `()` is the whole gang.

    This also tests a lower `Replicas`: a gang that needs n of a role fits exactly where a gang of n
    would.
    """

    def edit(ad: ClassAd, path: RolePath) -> ClassAd:
        path = path if "Roles" in ad else path or (SOLE_ROLE,)
        return ad.updated({"MinAvailable": minimums[path]}) if path in minimums else ad

    size = minimums.get((SOLE_ROLE,))
    return tuple(
        job.updated({"GangSize": size}) if size and "Gang" not in job else job
        for job in _edited(members, edit)
    )


def with_optional_constraints(
    members: Iterable[ClassAd], is_loosened: Callable[[Expr], bool]
) -> tuple[ClassAd, ...]:
    """Set `Required = false` in each `Pack` and `Spread` whose `By` expression `is_loosened` selects."""

    def loosened(constraint: ClassAd) -> ClassAd:
        by = constraint.expr("By")
        return constraint.updated({"Required": False}) if by and is_loosened(by) else constraint

    return _edited(members, lambda ad, _: _each(_each(ad, "Pack", loosened), "Spread", loosened))


def with_new_slots_anywhere(
    jobs: Iterable[ClassAd], templates: Sequence[SlotTemplate]
) -> tuple[ClassAd, ...]:
    """Make optional the constraints on attributes that a template omits. A new node may be in any rack."""
    nodes = [node for template in templates for node in template.nodes(1)]
    return with_optional_constraints(
        jobs, lambda by: any(evaluate(by, None, node, 0) in (UNDEFINED, ERROR) for node in nodes)
    )


def _edited(members: Iterable[ClassAd], edit: _Edit) -> tuple[ClassAd, ...]:
    def through_roles(ad: ClassAd, path: RolePath) -> ClassAd:
        return _each(
            edit(ad, path), "Roles", lambda role: through_roles(role, (*path, role.string("Name", "")))
        )

    @cache
    def changed(gang: Record) -> ClassAd:
        return ClassAd({"Gang": literal(through_roles(from_record(gang), ()))})

    return tuple(
        job.updated(changed(gang)) if isinstance(gang := job.expr("Gang"), Record) else job for job in members
    )


def _each(ad: ClassAd, name: str, change: Callable[[ClassAd], ClassAd]) -> ClassAd:
    listed = ad.expr(name)
    items = listed.items if isinstance(listed, ListExpr) else (listed,)
    records = [change(from_record(item)) for item in items if isinstance(item, Record)]
    return ad.updated({name: records}) if records else ad
