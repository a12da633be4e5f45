"""`SlotTemplate` ads: the slots that a pool does not have yet, but can grow to."""

from collections import Counter
from collections.abc import Iterable, Sequence

from attrs import frozen

from classads.ad import ClassAd
from classads.nodes import Expr
from classads.parser import parse
from negotiator.model.resources import resources_of
from negotiator.model.slots import is_template

UNBOUNDED = 10**9
UNBUILT = "IsUnbuilt"

# What condor_submit's Requirements read, and no template's author thinks to state.
_PLATFORM = ClassAd(
    {
        "Arch": "X86_64",
        "OpSys": "LINUX",
        "CondorVersion": "$CondorVersion: 25.14.1 $",
        "HasFileTransfer": True,
    }
)


@frozen
class Template:
    name: str
    ad: ClassAd  # one of its slots, but for the name
    live: int
    max_count: int

    @property
    def room(self) -> int:
        return max(0, self.max_count - self.live)

    def nodes(self, most: int) -> list[ClassAd]:
        """The slots that it could add, each on a machine of its own, but no more than can be of use."""
        machines = (f"{self.name}-new{number}" for number in range(min(most, self.room)))
        return [self.ad.updated({"Name": f"slot1@{machine}", "Machine": machine}) for machine in machines]


def templates_in(ads: Sequence[ClassAd]) -> tuple[Template, ...]:
    """One with no `MaxCount` can grow without end."""
    named = {ad.string("Name") or "template": ad for ad in ads if is_template(ad)}
    if not named:
        return ()
    slots = [ad for ad in ads if not (is_template(ad) or ad.flag("DynamicSlot"))]
    live = Counter(slot.string("SlotTemplate", "").lower() for slot in slots)
    return tuple(
        Template(name, new_slot(ad, name, slots), live[name.lower()], ad.integer("MaxCount", UNBOUNDED))
        for name, ad in sorted(named.items())
    )


def new_slot(stated: ClassAd, template: str, slots: Sequence[ClassAd]) -> ClassAd:
    """An unclaimed slot. Its platform, unless stated, is that of a live slot: of its own kind if possible."""
    kin = [slot for slot in slots if slot.string("SlotTemplate", "").lower() == template.lower()] or slots
    platform = _PLATFORM.updated(kin[0].projected(_PLATFORM)) if kin else _PLATFORM
    defaults = platform.updated({"Requirements": taking_what_fits(resources_of(stated)), "Rank": 0})
    fresh = {"MyType": "Machine", "State": "Unclaimed", "SlotTemplate": template, UNBUILT: True}
    return defaults.updated(stated).updated(fresh)


def taking_what_fits(resources: Iterable[str]) -> Expr:
    """The Requirements of a slot that takes any job that fits. It has no GPUs unless it says so."""
    names = sorted({"gpus", *filter(str.isidentifier, resources)})
    return parse(" && ".join(f"(TARGET.Request{name} ?: 0) <= (MY.{name} ?: 0)" for name in names))
