"""The secrets that let a schedd claim a slot. They stay in here until they are sent."""

import time
from collections.abc import Collection, Iterable, Mapping, Set
from itertools import filterfalse

from classads.ad import ClassAd
from classads.nodes import Expr
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.peers.collector import CLAIMS, Collector, heard_from, heard_since, named

GRACE_SECONDS = 15
"""A claim id that its startd still lists this long after we sent it was not used."""

_ATTRIBUTES = ("Name", "MyAddress", "ClaimId", "Capability", "ClaimIdList", "LastHeardFrom")
NO_CLAIM = "null"  # what a schedd expects in place of a claim id
_UNLIMITED = 2**31

_Slot = tuple[str, str]  # name and address, since a name alone could be that of another machine's slot


def needs_no_claim(slot: ClassAd) -> bool:
    """Whether the slot is matched without a claim id, as an offline machine is."""
    return slot.flag("Offline") or ("wantclaiming" in slot.layout.index and slot.get("WantClaiming") is False)


class ClaimIds:
    """A copy of the collector's private slot ads. Few are ever needed, so they are parsed when asked for."""

    def __init__(self) -> None:
        self._ads: dict[str, tuple[WireAd, ...]] = {}
        self._newest = 0
        self._refreshed: set[str] = set()
        self._unspent: dict[_Slot, list[str]] = {}
        self._spent: dict[str, tuple[float, str]] = {}  # when each claim id was sent, and its slot's name

    def refresh(self, collector: Collector, *, everything: bool = False) -> list[str]:
        """Read the ads that the collector has lately received. Return the slots whose ads have changed."""
        now, lately = int(time.time()), time.monotonic() - GRACE_SECONDS
        ads = self._ask(collector, None if everything or not self._newest else heard_since(self._newest))
        if everything:
            self._ads = {}
        self._newest = min(now, max((heard_from(ad) for _, ad in ads), default=self._newest))
        self._spent = {claim: spent for claim, spent in self._spent.items() if spent[0] > lately}
        self._refreshed, self._unspent = {name for name, _ in ads}, {}
        return self._keep(ads)

    def complete(self, collector: Collector, changed: Set[str], listed: Mapping[str, int]) -> None:
        """After `refresh`: read the changed slots that it missed, and drop the slots that have gone.

        `listed` tells how many public ads bear each name.
        """
        refreshed = {name for name in changed & self._refreshed if listed[name] == len(self._ads[name]) == 1}
        if missed := changed - refreshed:
            ads = self._ask(collector, named(missed) if 2 * len(missed) < len(listed) else None)
            for name in missed:
                self._ads.pop(name, None)
            self._keep(each for each in ads if each[0] in missed)
        for name in self._ads.keys() - listed.keys():
            del self._ads[name]

    def refresh_some(self, collector: Collector, slots: Collection[str]) -> None:
        self._keep(self._ask(collector, named(slots)))
        self._unspent = {}

    def perhaps_lacking(self, names: Iterable[str]) -> set[str]:
        """Those of these slots that may have no claim id to spend. All the others have one."""
        spent = {name for _, name in self._spent.values()}
        return {name for name in names if name in spent or len(self._ads.get(name, ())) != 1}

    def count_unspent(self, slot: ClassAd) -> int:
        return _UNLIMITED if needs_no_claim(slot) else len(self._unspent_of(_identity(slot)))

    def spend(self, slot: ClassAd) -> str | None:
        if needs_no_claim(slot):
            return NO_CLAIM
        if not (claims := self._unspent_of(identity := _identity(slot))):
            return None
        self._spent[claim := claims.pop(0)] = time.monotonic(), identity[0]
        return claim

    def take_back(self, slot: ClassAd, claim: str) -> None:
        self._spent.pop(claim, None)
        self._unspent.pop(_identity(slot), None)

    def listed(self, slot: ClassAd) -> list[str]:
        """A startd replaces a claim id once it has been presented, so this tells what came of a match."""
        return self._listed(_identity(slot))

    def _listed(self, slot: _Slot) -> list[str]:
        for ad in self._ads.get(slot[0], ()):
            if (fields := ad.fields()).get("myaddress", "") == slot[1]:
                ids = fields.get("claimidlist") or fields.get("claimid") or fields.get("capability", "")
                return ids.split()
        return []

    def _unspent_of(self, slot: _Slot) -> list[str]:
        if slot not in self._unspent:
            self._unspent[slot] = list(filterfalse(self._spent.__contains__, self._listed(slot)))
        return self._unspent[slot]

    def _ask(self, collector: Collector, constraint: Expr | None) -> list[tuple[str, WireAd]]:
        query = CLAIMS._replace(names=_ATTRIBUTES, constraint=constraint)
        return collector.ask(query, lambda ad: (ad.field("Name") or "", ad))

    def _keep(self, ads: Iterable[tuple[str, WireAd]]) -> list[str]:
        changed = []
        for name, ad in ads:
            if ad not in (kept := self._ads.get(name, ())):
                if kept:
                    address = ad.field("MyAddress")
                    kept = tuple(other for other in kept if other.field("MyAddress") != address)
                self._ads[name] = (*kept, ad)
                changed.append(name)
        return changed


def _identity(slot: ClassAd) -> _Slot:
    return slot.string("Name", ""), slot.string("MyAddress", "")
