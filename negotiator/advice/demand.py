"""Count how many more slots of each template the waiting jobs would use, for an autoscaler."""

from collections import Counter

from attrs import evolve

from classads.parser import parse
from negotiator.advice.best_case import BestCase
from negotiator.advice.gang_edits import with_new_slots_anywhere
from negotiator.advice.templates import UNBUILT, templates_in
from negotiator.advice.what_if import EVERY_CORRECTION
from negotiator.cycle.negotiation import negotiate
from negotiator.model.plan import Plan
from negotiator.model.snapshot import Snapshot
from policies.policy import Policy

MOST_COUNTED = 10_000

# Prefer live slots, then new slots that another job already needs, and last the smallest new slot that fits.
_FEWEST_NEW = parse(f"MY.{UNBUILT} =!= true ? 2 : (MY.Cpus < MY.CpusWhenNew ? 1 : 0)")
_TIGHTEST = parse("-1000 * (MY.Gpus ?: 0) - MY.Cpus")


def template_demand(snapshot: Snapshot, policy: Policy, plan: Plan) -> dict[str, int]:
    """Run one more cycle after `plan` with the templates' slots added, and count those that get a job."""
    templates = templates_in(snapshot.slots)
    waiting = sum(len(row.jobs) for row in plan.unmatched)
    demand = dict.fromkeys((template.name for template in templates), 0)
    if not (waiting and templates):
        return demand
    best_case = BestCase([template.ad for template in templates])
    nodes = [
        node
        for template in templates
        for ad in best_case.of_ads([template.ad.updated({"CpusWhenNew": template.ad.number("Cpus", 1)})])
        for node in evolve(template, ad=ad).nodes(min(waiting, MOST_COUNTED))
    ]
    grown = evolve(
        snapshot,
        slots=(*snapshot.slots, *nodes),
        jobs=with_new_slots_anywhere(snapshot.jobs, templates),
        abilities=evolve(snapshot.abilities, evict=False, hold_room=False),
        memory=evolve(plan.memory, reservations=()),
    )
    packing = evolve(
        policy,
        corrections=EVERY_CORRECTION,
        negotiator_pre_job_rank=_FEWEST_NEW,
        negotiator_post_job_rank=_TIGHTEST,
    )
    used = {match.slot for match in negotiate(grown, packing).matches}
    return demand | Counter(node.string("SlotTemplate", "") for node in nodes if node["Name"] in used)
