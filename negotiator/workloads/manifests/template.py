"""A pod template, with the labels and annotations that reach it from the objects around it."""

from collections.abc import Mapping

from attrs import field, frozen

from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Object
from negotiator.workloads.manifests.operator_setup import Setup

KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
_KAI_SCHEDULERS = ("kai-scheduler", "runai-scheduler")


@frozen
class PodTemplate:
    """A pod's metadata and spec. `enclosing` is the metadata that lies between it and its `owner`."""

    owner: Object
    metadata: Field
    spec: Field
    implied_labels: Mapping[str, str] = field(factory=dict)  # what its controller would add
    enclosing: tuple[Field, ...] = ()
    setup: Setup = field(factory=Setup)

    @classmethod
    def at(
        cls, template: Field, owner: Object, implied_labels: Mapping[str, str], *enclosing: Field
    ) -> "PodTemplate":
        if not template:
            raise template.error("is missing")
        return cls(owner, template["metadata"], template["spec"], implied_labels, enclosing)

    @property
    def is_for_kai(self) -> bool:
        return self.spec["schedulerName"].text("") in _KAI_SCHEDULERS

    @property
    def is_for_kueue(self) -> bool:
        return bool(self.tag(KUEUE_QUEUE))

    def tag(self, *keys: str) -> Field:
        """Return the first of these labels or annotations that is there, the pod's own before its owner's.

        One that says something else stays unread, and so gets a warning.
        """
        holders = (self.metadata, *self.enclosing, self.owner.metadata)
        places = [holder[kind] for holder in holders for kind in ("labels", "annotations")]
        found = [(place, key) for key in keys for place in places if place.peek(key)]
        if not found:
            return places[0].peek(keys[0])
        first = found[0][0].entry(found[0][1])
        for place, key in found:
            if place.peek(key).value.content == first.value.content:
                place.entry(key)
        return first
