"""The secrets that let a schedd claim a slot. They stay in here until they are sent."""

import time
from collections.abc import Collection
from itertools import filterfalse

from classads.ad import ClassAd
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.collector import CLAIMS, Collector, named

GRACE_SECONDS = 15
"""A claim id that its startd still lists this long after we sent it was not used."""

_ATTRIBUTES = ("Name", "MyAddress", "ClaimId", "Capability", "ClaimIdList")

_Slot = tuple[str, str]  # a name alone could be that of another machine's slot


class ClaimIds:
    def __init__(self) -> None:
        self._listed: dict[_Slot, list[str]] = {}
        self._spent_at: dict[str, float] = {}

    def refresh(self, collector: Collector) -> None:
        self._listed = dict(collector.ask(CLAIMS._replace(names=_ATTRIBUTES), _read))
        lately = time.monotonic() - GRACE_SECONDS
        self._spent_at = {claim: at for claim, at in self._spent_at.items() if at > lately}

    def refresh_some(self, collector: Collector, slots: Collection[str]) -> None:
        self._listed.update(collector.ask(CLAIMS._replace(names=_ATTRIBUTES, constraint=named(slots)), _read))

    def unspent(self, slot: ClassAd) -> list[str]:
        return list(filterfalse(self._spent_at.__contains__, self._of(slot)))

    def spend(self, slot: ClassAd) -> str | None:
        claim = next(filterfalse(self._spent_at.__contains__, self._of(slot)), None)
        if claim:
            self._spent_at[claim] = time.monotonic()
        return claim

    def take_back(self, claim: str) -> None:
        del self._spent_at[claim]

    def is_listed(self, slot: ClassAd, claim: str) -> bool:
        """A startd replaces a claim id once it has been presented, so the slot's ad tells what came of it."""
        return claim in self._of(slot)

    def _of(self, slot: ClassAd) -> list[str]:
        return self._listed.get((slot.string("Name", ""), slot.string("MyAddress", "")), [])


def _read(ad: WireAd) -> tuple[_Slot, list[str]]:
    fields = ad.fields()
    claims = fields.get("claimidlist") or fields.get("claimid") or fields.get("capability", "")
    return (fields.get("name", ""), fields.get("myaddress", "")), claims.split()
