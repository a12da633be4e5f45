"""Whether HTCondor would reuse one match list for similar jobs. Reuse changes which slots they get."""

from classads.ad import ClassAd
from classads.nodes import Expr, Reference, Select, walk
from negotiator.cycle.slots import Slots

_SLOT_RULES = ("requirements", "start", "withinresourcelimits", "rank", "consumptioncpus")
# HTCondor never treats these as job attributes, even if the slot does not define them.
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
    """Lists are reused within an autocluster, and those exist only if some rule reads a job attribute."""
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
