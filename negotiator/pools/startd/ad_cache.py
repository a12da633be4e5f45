"""Caches slot ads, so that an ad is rebuilt only when its slot or claim changes."""

from collections.abc import Mapping
from itertools import chain

from attrs import frozen

from classads.ad import ClassAd
from negotiator.pools.startd.ads import claim_ad, open_ad, preemptor, with_child_lists
from negotiator.pools.startd.state import Claim, HeldResources, Slot


@frozen
class _Published:
    slot: Slot
    claim_ads: Mapping[tuple[Claim, HeldResources | None], ClassAd]
    ads: tuple[ClassAd, ...]


class SlotAdCache:
    def __init__(self) -> None:
        self._published: dict[str, _Published] = {}
        self._ads: dict[str, tuple[ClassAd, ...]] = {}
        self._all: tuple[ClassAd, ...] = ()

    def publish(self, changed: Mapping[str, Slot | None]) -> tuple[ClassAd, ...]:
        for name, slot in changed.items():
            if slot is None:
                self._published.pop(name, None)
                self._ads.pop(name, None)
            else:
                published = self._published[name] = _publish(slot, self._published.get(name))
                self._ads[name] = published.ads
        if changed:
            self._all = tuple(chain.from_iterable(self._ads.values()))
        return self._all


def _publish(slot: Slot, earlier: _Published | None) -> _Published:
    kept: Mapping[tuple[Claim, HeldResources | None], ClassAd] = {}
    if earlier and earlier.slot.ad is slot.ad and earlier.slot.draining == slot.draining:
        kept = earlier.claim_ads
    keys = [(claim, preemptor(slot, claim)) for claim in slot.claims]
    claim_ads = {key: kept.get(key) or claim_ad(slot, key[0]) for key in keys}
    ads = tuple(claim_ads.values())
    if slot.partitionable:
        ads = (with_child_lists(open_ad(slot, slot.free()), slot), *ads)
    return _Published(slot, claim_ads, ads or (open_ad(slot, slot.total),))
