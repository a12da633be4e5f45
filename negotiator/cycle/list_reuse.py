"""Whether look-alike jobs share one list of candidates, which in HTCondor shows in what they get."""

from classads.ad import ClassAd
from classads.nodes import Expr, Reference, Select, walk
from negotiator.cycle.slots import Slots

_SLOT_RULES = ("requirements", "start", "withinresourcelimits", "rank", "consumptioncpus")
# Names that HTCondor never takes for a job's, even where a slot lacks them.
_NEVER_SIGNIFICANT = frozenset(
    {
        *("my", "target", "currenttime", "lastheardfrom", "totaljobruntime", "offline", "kflops", "mips"),
        *("slotid", "dslotid", "partitionableslot", "dynamicslot", "jobcurrentstartdate", "jobstate"),
        *("remoteuser", "remoteowner", "remoteuserprio", "remoteuserfloor"),
        *("remoteuserresourcesinuse", "remotegroupresourcesinuse"),
        *("submitteruserprio", "submittorprio"),
        *("submitteruserresourcesinuse", "submittergroupresourcesinuse"),
    }
)


def reuses_lists(slots: Slots) -> bool:
    """A schedd forms autoclusters, and so look-alikes, only if some rule names an attribute of the job."""
    policy = slots.policy
    if not (policy.negotiator_matchlist_caching and slots.ads):
        return False
    knobs = (
        policy.preemption_requirements,
        policy.preemption_rank,
        policy.negotiator_pre_job_rank,
        policy.negotiator_post_job_rank,
    )
    if any(_names_the_job(rule, slots.ads[0]) for rule in knobs):
        return True
    seen = set()
    for ad in slots.ads:
        if (rules := ad.signature(_SLOT_RULES)) not in seen:
            seen.add(rules)
            if any(_names_the_job(ad.expr(name), ad) for name in _SLOT_RULES):
                return True
    return False


def _names_the_job(rule: Expr | None, slot: ClassAd) -> bool:
    nodes = list(walk(rule)) if rule else []
    names = {node.key for node in nodes if isinstance(node, Reference) and node.key not in slot}
    names |= {node.key for node in nodes if isinstance(node, Select) and _is_target(node.base)}
    return not names <= _NEVER_SIGNIFICANT


def _is_target(base: Expr) -> bool:
    return isinstance(base, Reference) and base.key == "target"
