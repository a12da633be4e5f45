"""Fixes that relax a job's Requirements or a gang's Pack and Spread constraints."""

from collections.abc import Iterator, Sequence

import numpy as np
from attrs import evolve

from classads import spelling
from classads.ad import ClassAd
from classads.names import attributes_in
from classads.nodes import (
    Chain,
    Expr,
    Literal,
    Reference,
    Select,
    children,
    literal,
    reference,
    with_children,
)
from negotiator.advice.clauses import all_of, clauses_of
from negotiator.advice.fixes.bisection import Works
from negotiator.advice.fixes.sizes import changed, jobs_by_role
from negotiator.advice.gang_edits import with_optional_constraints
from negotiator.advice.quoting import quote
from negotiator.advice.taints import TAINTS, TOLERATIONS, records_in, taint_text
from negotiator.advice.what_if import Trial
from negotiator.cycle.arrays import Mask
from negotiator.cycle.slots.table import Slots

_SETS_TRIED = 6
_OF_KUBERNETES = ("node.kubernetes.io/", "node-role.kubernetes.io/")
_BOUNDS = {">=": ">=", ">": ">=", "<=": "<=", "<": "<=", "==": "==", "is": "is"}


def looser_requirements(trial: Trial, works: Works) -> Iterator[str]:
    """Suggest changing or dropping as few clauses as possible.

    Clauses that read a resource request are left to `smaller_requests`.
    """
    slots = trial.sample_slots()
    for role, job in jobs_by_role(trial).items():
        clauses = clauses_of(job)
        own = [
            clause
            for clause in clauses
            if not any(name.startswith("request") for name in attributes_in(clause))
        ]
        fewest = len(own)
        for dropped, rows in _failing_sets(slots, job, own):
            kept = [clause for clause in clauses if clause not in dropped]
            if len(dropped) > fewest or not works(changed(trial, role, {"Requirements": all_of(kept)})):
                continue
            fewest, where = len(dropped), "Requirements" + (f" of role {role}" if role else "")
            nearer = None
            if fewest == 1:
                nearer = _loosened(slots, job, dropped[0], rows) or _respelled(slots, job, dropped[0])
            if nearer and works(changed(trial, role, {"Requirements": all_of([*kept, nearer])})):
                yield f"In {where}, change {quote(dropped[0], job)} to {quote(nearer)}."
            else:
                yield f"From {where}, remove {' and '.join(quote(each, job) for each in dropped)}."


def more_tolerations(trial: Trial, works: Works) -> Iterator[str]:
    """Suggest tolerating the taints of some nodes, unless Kubernetes put them there to keep work away."""
    tainted = {ad.text(TAINTS): ad for ad in trial.sample_slots().ads if TAINTS in ad}
    for slot in list(tainted.values())[:_SETS_TRIED]:
        taints = records_in(slot, TAINTS)
        if any(taint.string("Key", "").startswith(_OF_KUBERNETES) for taint in taints):
            continue
        added, tolerant = [taint.updated({"Operator": "Equal"}) for taint in taints], trial
        for role, job in jobs_by_role(trial).items():
            tolerant = changed(tolerant, role, {TOLERATIONS: [*records_in(job, TOLERATIONS), *added]})
        if works(tolerant):
            yield f"Tolerate {' and '.join(map(taint_text, taints))}."


def looser_topology(trial: Trial, works: Works) -> Iterator[str]:
    gang = trial.gang
    constraints = gang.all_constraints() if gang else []
    for by, label in {each.by: each.label for each in constraints if each.required}.items():
        if works(evolve(trial, jobs=with_optional_constraints(trial.jobs, {by}.__contains__))):
            yield f"Set Required = false in the constraint by {label}."


def _failing_sets(slots: Slots, job: ClassAd, clauses: Sequence[Expr]) -> list[tuple[list[Expr], Mask]]:
    """Group the slots by which clauses they fail. Return (clauses, slots) pairs, fewest clauses first."""
    if not (clauses and len(slots)):
        return []
    fails = np.array([~slots.table.evaluate_from(job, clause).is_true() for clause in clauses]).T
    sets = sorted((failed for failed in np.unique(fails, axis=0) if failed.any()), key=np.count_nonzero)
    return [
        ([clauses[place] for place in np.flatnonzero(failed).tolist()], (fails == failed).all(axis=1))
        for failed in sets[:_SETS_TRIED]
    ]


def _loosened(slots: Slots, job: ClassAd, clause: Expr, rows: Mask) -> Expr | None:
    """Rewrite a comparison with a constant, using the nearest value that these slots have."""
    match clause:
        case Chain((operator,), (subject, Literal(wanted))) if operator in _BOUNDS:
            codes, values = slots.table.evaluate_from(job, subject).codes()
            present = [values[code] for code in np.unique(codes[rows]).tolist()]
        case _:
            return None
    closest: object = None
    if isinstance(wanted, str):
        texts = [value for value in present if isinstance(value, str)]
        closest = spelling.closest(wanted, texts)
    elif isinstance(wanted, int | float) and not isinstance(wanted, bool):
        # Asking for at least none of something is no requirement at all.
        numbers = (value for value in present if isinstance(value, int | float))
        gaps = [
            (abs(value - wanted), value) for value in numbers if value or not wanted > 0 or "<" in operator
        ]
        closest = min(gaps)[1] if gaps else None
    return None if closest is None else Chain((_BOUNDS[operator],), (subject, literal(closest)))


def _respelled(slots: Slots, job: ClassAd, clause: Expr) -> Expr | None:
    """Rewrite a clause that seems to misspell an attribute of the slots."""
    samples = {ad.layout: ad for ad in (job, *slots.ads)}.values()
    known = {entry.key: entry.name for ad in samples for entry in ad.entries}
    for name in sorted(attributes_in(clause) - known.keys()):
        if meant := spelling.nearest(name, known.values()):
            return _renamed(clause, name, meant)
    return None


def _renamed(expr: Expr, key: str, name: str) -> Expr:
    if isinstance(expr, Reference) and expr.key == key:
        return reference(name)
    if isinstance(expr, Select) and expr.key == key:
        return Select(expr.base, name)
    parts = children(expr)
    return with_children(expr, tuple(_renamed(part, key, name) for part in parts)) if parts else expr
