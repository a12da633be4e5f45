"""Find the clause of a Requirements expression that keeps a job and a slot apart."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from classads.ad import ClassAd
from classads.nodes import Expr
from classads.values import is_true
from negotiator.advice.clauses import clauses_of
from negotiator.advice.quoting import quote
from negotiator.advice.taints import taint_text, taints_in
from negotiator.advice.vacancy import is_closed
from negotiator.cycle.slots.carving import big_enough
from negotiator.cycle.slots.requirements import fit
from negotiator.cycle.slots.table import Slots
from negotiator.model.plan import Reason, Why

REFUSALS_READ = 200
_TOLERATION = "a toleration of the taint"


def refusing_clause(slots: Slots, slot: ClassAd, job: ClassAd) -> Expr | None:
    """Return the first clause of the slot's Requirements that the job fails."""
    return next(
        (clause for clause in clauses_of(slot) if not is_true(slots.evaluate(clause, slot, job))), None
    )


def blamed(why: Why, slots: Slots, job: ClassAd) -> str:
    """Return the cycle's explanation, followed by the failing clause if there is a single one to name."""
    if why.reason is Reason.JOB_REQUIREMENTS:
        unmet = (each for each in clauses_of(job) if not slots.table.evaluate_from(job, each).is_true().any())
        return next((f"{why.detail} No slot meets {quote(clause, job)}." for clause in unmet), why.detail)
    if why.reason is not Reason.SLOT_REQUIREMENTS:
        return why.detail
    verdict = fit(slots, job, set())
    rows = np.flatnonzero(verdict.job_accepts & big_enough(slots, job, set()) & ~verdict.slot_accepts)
    ads = {row: slots.table.ad(row) for row in rows[:REFUSALS_READ].tolist()}
    refusals = refusals_by_clause(slots, ads, job)
    for text, (row, *_) in refusals.items():
        if is_closed(ads[row]):
            return f"{why.detail} A slot takes no job while it is {ads[row].string('State')}."
        lead = "It" if len(refusals) == 1 else "Most often it"
        return f"{why.detail} {lead} {'lacks' if text.startswith(_TOLERATION) else 'fails'} {text}."
    return why.detail


def refusals_by_clause(slots: Slots, ads: Mapping[int, ClassAd], job: ClassAd) -> dict[str, list[int]]:
    """Return the text of each clause that refuses the job, with the rows that it refuses, the most first."""
    rows = defaultdict(list)
    for row, ad in ads.items():
        if clause := refusing_clause(slots, ad, job):
            rows[clause].append(row)
    ranked = sorted(rows.items(), key=lambda item: -len(item[1]))
    return {quote_slot(slots, clause, ads[refused[0]]): refused for clause, refused in ranked}


def quote_slot(slots: Slots, clause: Expr, slot: ClassAd) -> str:
    """Quote a clause of a slot. The text of the embedded pool's own slots is in the policy."""
    if is_closed(slot):
        return f"false (while its State is {slot.string('State')})"
    if taint := next(taints_in(clause, slot), None):
        return f"{_TOLERATION} {taint_text(taint)}"
    return quote(clause, slot, [slots.policy.lookup("START", "STARTD")])
