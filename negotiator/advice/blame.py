"""Find the clause of a Requirements expression that keeps a job and a slot apart."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from classads.ad import ClassAd
from classads.nodes import Expr
from classads.values import is_true
from negotiator.advice.clauses import clauses_of
from negotiator.cycle.slots.carving import big_enough
from negotiator.cycle.slots.requirements import fit
from negotiator.cycle.slots.table import Slots
from negotiator.model.plan import Reason, Why

REFUSALS_READ = 200


def refusing_clause(slots: Slots, slot: ClassAd, job: ClassAd) -> Expr | None:
    """Return the first clause of the slot's Requirements that the job fails."""
    return next(
        (clause for clause in clauses_of(slot) if not is_true(slots.evaluate(clause, slot, job))), None
    )


def blamed(why: Why, slots: Slots, job: ClassAd) -> str:
    """Return the cycle's explanation, extended with the failing clause if there is a single one to name."""
    if why.reason is Reason.JOB_REQUIREMENTS:
        unmet = (each for each in clauses_of(job) if not slots.table.evaluate_from(job, each).is_true().any())
        return _continued(why.detail, "none meets", unmet)
    if why.reason is not Reason.SLOT_REQUIREMENTS:
        return why.detail
    verdict = fit(slots, job, set())
    rows = np.flatnonzero(
        verdict.job_accepts & big_enough(slots, job, set()) & ~verdict.slot_accepts
    ).tolist()
    counts = Counter(refusing_clause(slots, slots.table.ad(row), job) for row in rows[:REFUSALS_READ])
    lead = "it fails" if len(counts) == 1 else "most often it fails"
    return _continued(why.detail, lead, (clause for clause, _ in counts.most_common() if clause))


def _continued(sentence: str, lead: str, clauses: Iterable[Expr]) -> str:
    return next((f"{sentence.rstrip('.')}; {lead} {str(clause).strip()}." for clause in clauses), sentence)
