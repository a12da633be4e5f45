"""Slots that were never used, kept out of cycles that would only choose others just like them."""

from collections import defaultdict
from collections.abc import Hashable, Sequence, Set

from attrs import define, field

from classads.ad import ClassAd
from policies.policy import Policy

# With these a cycle could tell two slots apart, even if their ads differ only in name.
_TELLING = frozenset({"name", "machine", "roomfreedat", "random", "eval"})


@define
class _Kind:
    listed: set[str] = field(factory=set)  # unused, by name
    unlisted: list[ClassAd] = field(factory=list)  # the first by name is last


class Spares:
    """Ties go to the first slot by name. So a cycle needs only one more of each kind than it has jobs."""

    def __init__(self, slots: Sequence[ClassAd], policy: Policy, mentioned: Set[str]) -> None:
        kinds: dict[Hashable, _Kind] = defaultdict(_Kind)
        all_count = not (policy.negotiator_slot_constraint or policy.negotiator_slot_poolsize_constraint)
        if all_count and policy.negotiator_use_slot_weights and _TELLING.isdisjoint(mentioned):
            for slot in sorted(slots, key=_name, reverse=True):
                likeness = slot.without("Name", "Machine")
                kinds[likeness.layout, likeness.signature(tuple(likeness.layout.index))].unlisted.append(slot)
        self._kinds = list(kinds.values())
        self._kind_of = {_name(slot): kind for kind in self._kinds for slot in kind.unlisted}
        unlisted = [slot for kind in self._kinds for slot in kind.unlisted]
        self._weights = {id(slot): slot.number("SlotWeight", 1) for slot in unlisted}
        self.weight = sum(self._weights.values())
        """Of all that are left out."""

    def listed(self, slots: Sequence[ClassAd], jobs: int) -> Sequence[ClassAd]:
        """Of the pool's present slots, those that a cycle with so many idle jobs must see."""
        if not self._weights:
            return slots
        for kind in self._kinds:
            while kind.unlisted and len(kind.listed) <= jobs:
                slot = kind.unlisted.pop()
                kind.listed.add(_name(slot))
                self.weight -= self._weights.pop(id(slot))
        return [slot for slot in slots if id(slot) not in self._weights]

    def use(self, name: str) -> None:
        if kind := self._kind_of.get(name):
            kind.listed.discard(name)

    def list_all(self) -> None:
        self._weights.clear()
        self.weight = 0


def _name(slot: ClassAd) -> str:
    return slot.string("Name", "")
