"""The gang that a pod's labels name. Of several conventions, the first that is present wins."""

from collections.abc import Mapping
from typing import NamedTuple

from negotiator.workloads.manifests import classes
from negotiator.workloads.manifests.drafts import Membership
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Manifest, name_in
from negotiator.workloads.manifests.pods import KUEUE_QUEUE, PodTemplate


class _Convention(NamedTuple):
    names: tuple[str, ...]
    minimums: tuple[str, ...]


_KUBENEXUS, _SIG = "pod-group.scheduling.kubenexus.io", "pod-group.scheduling.sigs.k8s.io"
_CONVENTIONS = (
    _Convention((f"{_KUBENEXUS}/name",), (f"{_KUBENEXUS}/min-available",)),
    _Convention(
        (f"{_SIG}/name", "scheduling.x-k8s.io/pod-group", _SIG),
        (f"{_SIG}/min-member", f"{_SIG}/min-available"),
    ),
    _Convention(
        ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name", "volcano.sh/job-name"),
        ("scheduling.volcano.sh/group-min-member",),
    ),
    _Convention(("kueue.x-k8s.io/pod-group-name",), ("kueue.x-k8s.io/pod-group-total-count",)),
)


def labelled_membership(template: PodTemplate, manifest: Manifest) -> Membership | None:
    """The minimum comes from the winning convention's label, else from a PodGroup of the gang's name."""
    tags = [(template.tag(*each.names), template.tag(*each.minimums)) for each in _CONVENTIONS]
    named, stated = next((pair for pair in tags if pair[0]), tags[0])
    namespace = template.owner.namespace
    if not named:
        stated = next((minimum for _, minimum in tags if minimum), stated)
        return own_membership(template, stated) if stated else None
    name, attributes = name_in(named), {}
    if group := manifest.find("podgroup", name, namespace):
        attributes = policy_attributes(group.spec, manifest)
        stated = next(filter(None, [stated, group.spec["minMember"]]), stated)
    minimum = stated.number(None)
    return Membership(name, namespace, stated or named, minimum, attributes, is_open=True)


def own_membership(
    template: PodTemplate, minimum: Field, attributes: Mapping[str, object] = {}
) -> Membership:
    """The gang of one object's pods."""
    owner = template.owner
    return Membership(owner.name, owner, minimum, minimum.number(None), attributes)


def is_queued_whole(template: PodTemplate) -> bool:
    """Kueue admits all of a job's pods or none."""
    return bool(template.tag(KUEUE_QUEUE))


def policy_attributes(policy: Field, manifest: Manifest) -> dict[str, object]:
    """What a PodGroup's spec, or an operator's `schedulingPolicy`, says of a whole gang."""
    timeout = policy["scheduleTimeoutSeconds"].number(None)
    return {
        **({"ScheduleTimeout": timeout} if timeout else {}),
        **classes.queue_attributes(policy["queue"], manifest),
        **classes.priority_attributes(policy["priorityClassName"] or policy["priorityClass"], manifest),
    }
