"""The Kubernetes objects of one file, indexed by kind and name."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from attrs import frozen

from classads.ad import ClassAd
from negotiator.model.slots import machine_of
from negotiator.workloads.manifests.bound_pods import BoundPods
from negotiator.workloads.manifests.fields import Field, Source
from negotiator.workloads.manifests.parsing import documents
from negotiator.workloads.slot_ads import rule_attributes
from negotiator.workloads.workload import SubmitContext
from policies.language.values import quoted
from policies.manifests import ManifestKnobs
from policies.policy import Policy
from policies.startd import common_rules

CLASSES, DEFAULT_CLASS = "PriorityClasses", "DefaultPriorityClass"
"""On a Node's slot: the values of its cluster's priority classes, and the name of the default one."""

_NAME = re.compile(r"[A-Za-z0-9][\w.:-]{0,252}", re.ASCII)


@frozen(eq=False)
class Object:
    """One Kubernetes object. `kind` is in lower case, and `group` is its `apiVersion` without the version."""

    field: Field
    kind: str
    group: str

    @property
    def metadata(self) -> Field:
        return self.field["metadata"]

    @property
    def spec(self) -> Field:
        return self.field["spec"]

    @property
    def name(self) -> str:
        stem = self.metadata["generateName"]
        return (
            name_in(stem).rstrip("-")
            if stem and not self.metadata["name"]
            else name_in(self.metadata["name"])
        )

    @property
    def namespace(self) -> str:
        return self.metadata["namespace"].text("default")

    def ignored(self) -> Object:
        """Exclude this object from the warnings about unread fields."""
        self.field.ignore()
        return self


def name_in(field: Field) -> str:
    if not _NAME.fullmatch(field.text()):
        raise field.error(f"is not a name: {quoted(field.text())}", "use up to 253 letters, digits, - and .")
    return field.text()


class Manifest:
    """A parsed file, with the policy under which it is read. `context` is None when only slots are read."""

    def __init__(self, text: str, file: str, policy: Policy, context: SubmitContext | None = None) -> None:
        self.source, self.policy, self.context = Source(file), policy, context
        self.knobs = ManifestKnobs.read(policy.config)
        roots = (Field(value, "", self.source) for value in documents(text, file))
        self.objects = [found for root in roots for found in _objects(root)]
        self.referred_to: set[Object] = set()
        self._by_kind: dict[str, list[Object]] = defaultdict(list)
        for found in self.objects:
            self._by_kind[found.kind].append(found)

    def all(self, kind: str) -> list[Object]:
        return self._by_kind[kind]

    def find(self, kind: str, name: str, namespace: str = "default") -> Object | None:
        found = self._by_name.get((kind, name, namespace))
        if found:
            self.referred_to.add(found)
        return found

    @cached_property
    def slots(self) -> Sequence[ClassAd]:
        """The slots of the pool that the jobs are for, as far as they are known."""
        return self.context.slots() if self.context and self.context.slots else ()

    @cached_property
    def bound_pods(self) -> BoundPods:
        return BoundPods(self.slots)

    @property
    def runs_pods(self) -> bool:
        return bool(self.context and self.context.runs_pods)

    @property
    def sees_all_pods(self) -> bool:
        """Whether the file and `slots` have all the pods that these will be placed beside."""
        return bool(self.context and self.context.slots and not self.context.has_other_jobs)

    @cached_property
    def node_with_classes(self) -> ClassAd:
        return next((slot for slot in self.slots if CLASSES in slot), ClassAd())

    def has_node(self, name: str) -> bool:
        return name in self._machines

    @cached_property
    def slot_rules(self) -> ClassAd:
        """The policy's `START`, `RANK` and other rules for a slot."""
        return ClassAd(rule_attributes(common_rules(self.policy)[0]))

    @cached_property
    def _machines(self) -> set[str]:
        return set(map(machine_of, self.slots))

    @cached_property
    def _by_name(self) -> dict[tuple[str, str, str], Object]:
        return {(each.kind, each.metadata["name"].text(""), each.namespace): each for each in self.objects}


def _objects(field: Field, listed_kind: str | None = None) -> Iterator[Object]:
    """Yield the objects of a document. The items of a `PodList` or the like need not state their kind."""
    if isinstance(field.value.content, list):
        for item in field.items():
            yield from _objects(Field(item.value, "", field.source), listed_kind)
    elif isinstance(field.value.content, str):
        raise field.error("this document is not a Kubernetes object", "start a comment with #")
    elif field:
        kind = field["kind"].text(listed_kind or None)
        if kind.lower().endswith("list"):
            yield from _objects(field["items"], kind[: -len("list")])
        else:
            group = field["apiVersion"].text("").rpartition("/")[0]
            yield Object(Field(field.value, kind[:80], field.source), kind.lower(), group)
