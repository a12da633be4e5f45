"""What a slot ad says about what it is and where."""

from classads.ad import ClassAd


def is_template(ad: ClassAd) -> bool:
    return ad.string("MyType", "").lower() == "slottemplate"


def machine_of(slot: ClassAd) -> str:
    return slot.string("Machine") or slot.string("Name", "").rpartition("@")[2]
