"""Fixes that ask for less: fewer replicas, or less of a resource."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import ceil

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from negotiator.advice.fixes.bisection import Works, largest
from negotiator.advice.gang_edits import with_minimums
from negotiator.advice.what_if import Trial
from negotiator.cycle.slots import carving
from negotiator.model.gang.ad import SOLE_ROLE
from negotiator.model.gang.description import Role
from negotiator.model.wording import amounts_text, counted

_LEAST_USEFUL = {"memory": 128, "disk": 1024}  # of any other resource, one
_SHAPES_TRIED = 4
_TENTHS = 10


def fewer_replicas(trial: Trial, works: Works) -> Iterator[str]:
    """Suggest fewer replicas for each role, and for roles of equal size together, which usually scale as
    one.
    """
    gang = trial.gang
    if gang is None:
        return
    by_size: dict[int, list[Role]] = defaultdict(list)
    for role in gang.walk():
        by_size[role.min_available].append(role)
    for roles in (*([role] for role in gang.walk()), *(same for same in by_size.values() if len(same) > 1)):
        if (most := _most_replicas(trial, works, roles)) is not None:
            whose = "" if roles[0].name == SOLE_ROLE else f" of {_named(roles)}"
            is_elastic = any(role.min_available < role.replicas for role in roles)
            yield (
                f"Set MinAvailable{whose} to at most {most}."
                if is_elastic
                else f"Ask for at most {counted(most, 'replica')}{whose}."
            )
    total = largest(
        lambda n: works(evolve(trial, jobs=with_minimums(trial.jobs, {(): n}))), 1, gang.min_available - 1
    )
    if total is not None:
        yield f"Set MinAvailable of the gang to at most {total}."


def smaller_requests(trial: Trial, works: Works) -> Iterator[str]:
    """Suggest less of one resource. If that is never enough, suggest the size of an existing slot."""
    slots = trial.sample_slots()
    sizes = carving.free_room(slots)
    for role, job in jobs_by_role(trial).items():
        asked = requests_of(job)
        found = False
        for name, amount in asked.items():
            likely = np.unique(sizes[name]).tolist() if name in sizes else ()
            if (most := _most_of(trial, works, role, (name, amount), likely)) is not None:
                found = True
                yield _asking(role, {name: most})
        shapes = () if found else _shapes(asked, sizes, len(slots))
        yield from (_asking(role, less) for less in shapes if works(_with_requests(trial, role, less)))


def jobs_by_role(trial: Trial) -> dict[str | None, ClassAd]:
    """Return one member of each role, by role name. A plain job or a one-role gang has the key None."""
    several = trial.gang is not None and len(trial.gang.member_roles) > 1
    return {job.string("GangRole"): job for job in trial.jobs} if several else {None: trial.jobs[0]}


def changed(trial: Trial, role: str | None, changes: Mapping[str, object]) -> Trial:
    jobs = (job.updated(changes) if role in (None, job.string("GangRole")) else job for job in trial.jobs)
    return evolve(trial, jobs=tuple(jobs))


def requests_of(job: ClassAd) -> dict[str, float]:
    names = (key.removeprefix("request") for key in job.layout.index if key.startswith("request"))
    asked = {name: job.number(f"request{name}", 0) for name in sorted(names) if name.isidentifier()}
    return {name: amount for name, amount in asked.items() if 0 < amount < 2**62}


def _most_replicas(trial: Trial, works: Works, roles: Sequence[Role]) -> int | None:
    def works_with(count: int) -> bool:
        return works(evolve(trial, jobs=with_minimums(trial.jobs, {role.path: count for role in roles})))

    return largest(works_with, max(role.min_replicas or 1 for role in roles), roles[0].min_available - 1)


def _most_of(
    trial: Trial, works: Works, role: str | None, asked: tuple[str, float], likely: Sequence[float]
) -> float | None:
    name, amount = asked
    is_fine = name == "cpus" and amount != int(amount)

    def in_units(steps: int) -> float:
        return steps / _TENTHS if is_fine else steps

    steps = largest(
        lambda steps: works(_with_requests(trial, role, {name: in_units(steps)})),
        _least_useful(name, amount),
        ceil(round(amount * _TENTHS, 6) if is_fine else amount) - 1,
        () if is_fine else likely,
    )
    return None if steps is None else in_units(steps)


def _shapes(asked: Mapping[str, float], sizes: carving.Amounts, count: int) -> list[dict[str, float]]:
    """Return the requests cut down to fit each size of slot, the smallest cuts first."""
    cut = [np.minimum(sizes.get(name, np.zeros(count)), amount).tolist() for name, amount in asked.items()]
    shapes = [
        {
            name: int(has) if has.is_integer() else has
            for name, has in zip(asked, shape, strict=True)
            if has < asked[name]
        }
        for shape in sorted(set(zip(*cut, strict=True)))
    ]
    usable = [shape for shape in shapes if len(shape) > 1 and _is_useful(shape, asked)]
    return sorted(usable, key=lambda shape: sum(1 - shape[name] / asked[name] for name in shape))[
        :_SHAPES_TRIED
    ]


def _least_useful(resource: str, asked: float) -> int:
    """No fix suggests less than this, because a job that asked for more could not work with it."""
    return max(1, min(_LEAST_USEFUL.get(resource, 1), int(asked // 2)))


def _is_useful(amounts: Mapping[str, float], asked: Mapping[str, float]) -> bool:
    return all(
        amount >= min(_least_useful(name, asked[name]), asked[name] / 2) for name, amount in amounts.items()
    )


def _with_requests(trial: Trial, role: str | None, amounts: Mapping[str, float]) -> Trial:
    return changed(trial, role, {f"Request{name}": amount for name, amount in amounts.items()})


def _asking(role: str | None, amounts: Mapping[str, float]) -> str:
    return f"Ask for at most {amounts_text(amounts)}" + (f" for each member of role {role}." if role else ".")


def _named(roles: Sequence[Role]) -> str:
    names = [".".join(role.path) for role in roles]
    return f"role {names[0]}" if len(names) == 1 else f"each of the roles {', '.join(names)}"
