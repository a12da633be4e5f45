"""Read `SlotTemplate` ads, which describe slots that the pool does not have yet but can add."""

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

# condor_submit's default Requirements read these, and templates rarely state them.
_PLATFORM = ClassAd(
    {
        "Arch": "X86_64",
        "OpSys": "LINUX",
        "CondorVersion": "$CondorVersion: 25.14.1 $",
        "HasFileTransfer": True,
    }
)


@frozen
class SlotTemplate:
    name: str
    ad: ClassAd  # the ad of a new slot, without its name
    live: int
    max_count: int

    @property
    def addable(self) -> int:
        return max(0, self.max_count - self.live)

    def nodes(self, most: int) -> list[ClassAd]:
        """Return up to `most` of the slots that can still be added, each on a machine of its own."""
        machines = (f"{self.name}-new{number}" for number in range(min(most, self.addable)))
        return [self.ad.updated({"Name": f"slot1@{machine}", "Machine": machine}) for machine in machines]


def templates_in(ads: Sequence[ClassAd]) -> tuple[SlotTemplate, ...]:
    """Return the templates among the slot ads. A template with no `MaxCount` has no limit."""
    named = {ad.string("Name") or "template": ad for ad in ads if is_template(ad)}
    if not named:
        return ()
    slots = [ad for ad in ads if not (is_template(ad) or ad.flag("DynamicSlot"))]
    live = Counter(slot.string("SlotTemplate", "").lower() for slot in slots)
    return tuple(
        SlotTemplate(name, new_slot(ad, name, slots), live[name.lower()], ad.integer("MaxCount", UNBOUNDED))
        for name, ad in sorted(named.items())
    )


def new_slot(stated: ClassAd, template: str, slots: Sequence[ClassAd]) -> ClassAd:
    """Return an unclaimed slot. A missing platform is copied from a live slot, of this template if
    possible.
    """
    similar = [slot for slot in slots if slot.string("SlotTemplate", "").lower() == template.lower()] or slots
    platform = _PLATFORM.updated(similar[0].projected(_PLATFORM)) if similar else _PLATFORM
    defaults = platform.updated({"Requirements": accepting_what_fits(resources_of(stated)), "Rank": 0})
    fresh = {"MyType": "Machine", "State": "Unclaimed", "SlotTemplate": template, UNBUILT: True}
    return defaults.updated(stated).updated(fresh)


def accepting_what_fits(resources: Iterable[str]) -> Expr:
    """Return Requirements that accept any job that fits. A slot that states no GPUs has none."""
    names = sorted({"gpus", *filter(str.isidentifier, resources)})
    return parse(" && ".join(f"(TARGET.Request{name} ?: 0) <= (MY.{name} ?: 0)" for name in names))
