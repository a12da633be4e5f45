"""The secrets that let a schedd claim a slot. They stay in here until they are sent."""

import time
from collections.abc import Collection
from itertools import filterfalse

from classads.ad import ClassAd
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.peers.collector import CLAIMS, Collector, named

GRACE_SECONDS = 15
"""A claim id that its startd still lists this long after we sent it was not used."""

_ATTRIBUTES = ("Name", "MyAddress", "ClaimId", "Capability", "ClaimIdList")

_Slot = tuple[str, str]  # a name alone could be that of another machine's slot


class ClaimIds:
    def __init__(self) -> None:
        self._listed: dict[_Slot, list[str]] = {}
        self._unspent: dict[_Slot, list[str]] = {}
        self._spent_at: dict[str, float] = {}

    def refresh(self, collector: Collector) -> None:
        listed = collector.ask(CLAIMS._replace(names=_ATTRIBUTES), _read)
        lately = time.monotonic() - GRACE_SECONDS
        self._spent_at = {claim: at for claim, at in self._spent_at.items() if at > lately}
        self._listed, self._unspent = {}, {}
        self._note(listed)

    def refresh_some(self, collector: Collector, slots: Collection[str]) -> None:
        self._note(collector.ask(CLAIMS._replace(names=_ATTRIBUTES, constraint=named(slots)), _read))

    def count_unspent(self, slot: ClassAd) -> int:
        return len(self._unspent.get(_identity(slot), ()))

    def spend(self, slot: ClassAd) -> str | None:
        if not (claims := self._unspent.get(_identity(slot))):
            return None
        self._spent_at[claim := claims.pop(0)] = time.monotonic()
        return claim

    def take_back(self, slot: ClassAd, claim: str) -> None:
        del self._spent_at[claim]
        self._unspent[_identity(slot)].insert(0, claim)

    def is_listed(self, slot: ClassAd, claim: str) -> bool:
        """A startd replaces a claim id once it has been presented, so the slot's ad tells what came of it."""
        return claim in self._listed.get(_identity(slot), ())

    def _note(self, listed: list[tuple[_Slot, list[str]]]) -> None:
        self._listed.update(listed)
        is_spent = self._spent_at.__contains__
        for slot, claims in listed:
            self._unspent[slot] = list(filterfalse(is_spent, claims) if self._spent_at else claims)


def _identity(slot: ClassAd) -> _Slot:
    return slot.string("Name", ""), slot.string("MyAddress", "")


def _read(ad: WireAd) -> tuple[_Slot, list[str]]:
    fields = ad.fields()
    claims = fields.get("claimidlist") or fields.get("claimid") or fields.get("capability", "")
    return (fields.get("name", ""), fields.get("myaddress", "")), claims.split()
