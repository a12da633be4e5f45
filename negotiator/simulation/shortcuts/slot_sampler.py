"""Hide surplus identical slots from a cycle, so that a large, mostly unused pool is quick to simulate."""

from collections import defaultdict
from collections.abc import Hashable, Sequence, Set

from attrs import define, field

from classads.ad import ClassAd
from policies.policy import Policy

# If an expression reads one of these, a cycle could tell apart slots that differ only in name.
_DISTINGUISHING = frozenset({"name", "machine", "roomfreedat", "random", "eval"})


@define
class _Kind:
    listed: set[str] = field(factory=set)  # names of unused slots that the cycle is shown
    unlisted: list[ClassAd] = field(factory=list)  # hidden slots, in reverse order of name


class SlotSampler:
    """Hides from a cycle the identical slots that no job has used, and that the idle jobs cannot need.

    The cycle sees one more of them than there are idle jobs. That is enough,
    because a cycle breaks ties between identical slots by name.
    """

    def __init__(self, slots: Sequence[ClassAd], policy: Policy, mentioned: Set[str]) -> None:
        kinds: dict[Hashable, _Kind] = defaultdict(_Kind)
        all_count = not (policy.negotiator_slot_constraint or policy.negotiator_slot_poolsize_constraint)
        if all_count and policy.negotiator_use_slot_weights and _DISTINGUISHING.isdisjoint(mentioned):
            for slot in sorted(slots, key=_name, reverse=True):
                likeness = slot.without("Name", "Machine")
                kinds[likeness.layout, likeness.signature(tuple(likeness.layout.index))].unlisted.append(slot)
        self._kinds = list(kinds.values())
        self._kind_of = {_name(slot): kind for kind in self._kinds for slot in kind.unlisted}
        unlisted = [slot for kind in self._kinds for slot in kind.unlisted]
        self._weights = {id(slot): slot.number("SlotWeight", 1) for slot in unlisted}
        self.weight = sum(self._weights.values())
        """The total slot weight of the hidden slots."""

    def listed(self, slots: Sequence[ClassAd], jobs: int) -> Sequence[ClassAd]:
        """Return those of `slots` that a cycle with this many idle jobs must see."""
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
