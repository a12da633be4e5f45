"""Keeps the claims that no job can preempt out of the slot table, and counts them as running totals.

In a full pool nine slots in ten are such "unlisted" claims. Only those that began or ended since the last
cycle are read.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from math import fsum, inf
from typing import NamedTuple

import numpy as np

from classads.ad import ClassAd
from classads.entries import Entry
from classads.nodes import Expr, literal
from classads.scalar import NamesRead, evaluate
from classads.values import Value, is_true
from negotiator.cycle.arrays import Numbers
from negotiator.cycle.slots.base import as_weight
from negotiator.cycle.slots.claims import is_unpreemptable
from negotiator.cycle.slots.listing import name_of
from negotiator.cycle.slots.table import SUSPENDED
from negotiator.model.changes import ListChanges
from negotiator.model.jobs import JobKey, schedd_of
from negotiator.model.slots import is_template, parent_name
from policies.policy import Policy

# A claim that has one of these stays in the table.
_UNUSUAL = (
    *("partitionableslot", "allowedexecuteduration", "preemptingrank", "ghostmultiplier"),
    *("preemptingaccountinggroup", "preemptingconcurrencylimits"),
)
_CHARGE_KEYS = ("remoteuser", "accountinggroup", "concurrencylimits")
_KEYS = (
    *_UNUSUAL,
    *_CHARGE_KEYS,
    *("mytype", "dynamicslot", "state", "preemptinguser", "rank", "currentrank", "slotweight"),
)


class Charge(NamedTuple):
    """What one claim counts for in fair share and in the concurrency limits."""

    submitter: str
    weight: float
    limits: str
    counts_for_pool: bool
    is_retiring: bool = False


class _UnlistedClaim(NamedTuple):
    ad: ClassAd
    name: str
    parent: str
    job: str
    charge: Charge


class Siblings:
    """The unlisted claims on one partitionable slot. Any change makes a new object."""

    def __init__(self, claims: dict[int, _UnlistedClaim]) -> None:
        self.claims = claims
        self._numbers: dict[tuple[str, float], Numbers] = {}

    def __len__(self) -> int:
        return len(self.claims)

    @cached_property
    def ads(self) -> list[ClassAd]:
        return [claim.ad for claim in sorted(self.claims.values(), key=lambda claim: claim.name)]

    def numbers(self, name: str, default: float) -> Numbers:
        if (name, default) not in self._numbers:
            self._numbers[name, default] = np.array([ad.number(name, default) for ad in self.ads], float)
        return self._numbers[name, default]


class UnlistedClaims:
    """The claims of the latest snapshot that have no row in the slot table."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.charges: Counter[Charge] = Counter()
        self.by_parent: dict[str, Siblings] = {}
        self._changes = ListChanges[ClassAd]()
        self._others: dict[int, ClassAd] = {}  # the slots that are always listed, by `id`
        self._claims: dict[int, _UnlistedClaim] = {}  # all that could be unlisted
        self._by_name_or_job: dict[str, tuple[int, ...]] = {}  # keys of `_claims`
        self._parents: dict[int, str] = {}
        self._listed: set[int] = set()  # claims that this cycle needs in the table
        self._numbers: dict[tuple[str, float], Numbers] = {}

    def sift(self, ads: Sequence[ClassAd], needed: Collection[str]) -> Sequence[ClassAd]:
        """Update the totals from a snapshot's slot ads, and return the ads that belong in the slot table.

        A claim whose slot name or job id is in `needed` is returned too, even if no job can preempt it.
        """
        (gone, new), reader = self._changes.update(ads), _SlotReader(self._policy)
        leaving = [claim for ad in gone if (claim := self._forget(id(ad)))]
        coming = [claim for ad in new if (claim := self._learn(ad, reader))]
        self._numbers = {}
        self._move(leaving, coming)

        listed = {key for word in needed for key in self._by_name_or_job.get(word, ())}
        parents = set(self._parents.values())
        listed.update(key for key in self._listed if self._claims[key].parent not in parents)
        listed.update(*(self.by_parent[name].claims for name in self.by_parent.keys() - parents))
        self._move(
            *(map(self._claims.__getitem__, keys) for keys in (listed - self._listed, self._listed - listed))
        )
        self._listed = listed
        if not self.charges:
            return ads
        return [*self._others.values(), *(self._claims[key].ad for key in listed)]

    def __len__(self) -> int:
        return self.charges.total()

    def usage(self) -> dict[str, float]:
        """The weight of each submitter's claims. The sum does not depend on the order in which they came."""
        weights: dict[str, list[float]] = {}
        for charge, times in self.charges.items():
            weights.setdefault(charge.submitter, []).append(charge.weight * times)
        return {name: fsum(weights[name]) for name in sorted(weights)}

    def pool_weight(self) -> float:
        return fsum(it.weight * times for it, times in self.charges.items() if it.counts_for_pool)

    def least_weight(self) -> float:
        return min((charge.weight for charge in self.charges), default=inf)

    def runs(self, job: JobKey) -> bool:
        claims = map(self._claims.__getitem__, self._by_name_or_job.get(job.id, ()))
        return any(claim.job == job.id and schedd_of(claim.ad) in (job.schedd, None) for claim in claims)

    def numbers(self, name: str, default: float) -> Numbers:
        """An attribute of each claim, in the order of their parents' names and then of their own."""
        if (name, default) not in self._numbers:
            parts = [self.by_parent[parent].numbers(name, default) for parent in sorted(self.by_parent)]
            self._numbers[name, default] = np.concatenate([np.zeros(0), *parts])
        return self._numbers[name, default]

    def _learn(self, ad: ClassAd, reader: "_SlotReader") -> _UnlistedClaim | None:
        found = reader.read(ad)
        if found is True:
            self._parents[id(ad)] = name_of(ad)
        if not isinstance(found, Charge):
            self._others[id(ad)] = ad
            return None
        if ad.number("RetirementTimeRemaining", 0) >= 1:
            found = found._replace(is_retiring=True)
        name = name_of(ad)
        claim = self._claims[id(ad)] = _UnlistedClaim(
            ad, name, parent_name(name), ad.string("JobId", ""), found
        )
        for word in filter(None, (name, claim.job)):
            self._by_name_or_job[word] = (*self._by_name_or_job.get(word, ()), id(ad))
        return claim

    def _forget(self, key: int) -> _UnlistedClaim | None:
        """Forget the ad with this `id`. Return its claim if that was unlisted."""
        self._parents.pop(key, None)
        self._others.pop(key, None)
        if (claim := self._claims.pop(key, None)) is None:
            return None
        for word in filter(None, (claim.name, claim.job)):
            if others := tuple(other for other in self._by_name_or_job.pop(word, ()) if other != key):
                self._by_name_or_job[word] = others
        if key not in self._listed:
            return claim
        self._listed.remove(key)
        return None

    def _move(self, leaving: Iterable[_UnlistedClaim], coming: Iterable[_UnlistedClaim]) -> None:
        changed: dict[str, dict[int, _UnlistedClaim]] = {}
        for sign, claim in chain(((-1, it) for it in leaving), ((1, it) for it in coming)):
            if (claims := changed.get(claim.parent)) is None:
                before = self.by_parent.pop(claim.parent, None)
                claims = changed[claim.parent] = dict(before.claims) if before else {}
            self.charges[claim.charge] += sign
            if sign > 0:
                claims[id(claim.ad)] = claim
            else:
                del claims[id(claim.ad)]
        if changed:
            self.charges = +self.charges
            self.by_parent.update({name: Siblings(claims) for name, claims in changed.items() if claims})


class _SlotReader:
    """Tells what kind of slot an ad is. Ads that share the attributes that decide it are read once."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._keys = policy, tuple[str, ...](_KEYS)
        self._known: dict[Hashable, Charge | bool] = {}

    def read(self, ad: ClassAd) -> Charge | bool:
        """Return the `Charge` of a claim that may be unlisted.

        For any other ad, return whether it is a partitionable slot that the table will hold.
        """
        if (found := self._known.get((ad.layout, ad.glance(self._keys)))) is not None:
            return found
        reads = NamesRead()
        found = self._judge(ad, reads)
        if reads.clock or reads.random:
            found = False
        if not reads.my.issubset(self._keys):
            self._keys, self._known = tuple(reads.my.union(self._keys)), {}
        self._known[ad.layout, ad.glance(self._keys)] = found
        return found

    def _judge(self, ad: ClassAd, reads: NamesRead) -> Charge | bool:
        policy = self._policy

        def value(expr: Expr | None) -> Value:
            return expr is None or evaluate(expr, ad, None, 0, reads=reads)

        if is_template(ad) or not is_true(value(policy.negotiator_slot_constraint)):
            return False
        unusual = [entry for entry in map(ad.entry, _UNUSUAL) if entry and entry.value is not False]
        texts = [entry.value if entry else None for entry in map(ad.entry, _CHARGE_KEYS)]
        if unusual or not is_unpreemptable(ad, policy) or not all(map(_is_text, map(ad.entry, _CHARGE_KEYS))):
            return (entry := ad.entry("partitionableslot")) is not None and entry.value is True
        user, group, limits = (str(text or "") for text in texts)
        if policy.negotiator_discount_suspended_resources and is_true(value(SUSPENDED)):
            return False
        own = None if policy.force_negotiator_slot_weight else ad.expr("SlotWeight")
        if own is None or not isinstance(weight := value(own), int | float):
            weight = value(policy.slot_weight or literal(1))
        counts = is_true(value(policy.negotiator_slot_poolsize_constraint))
        return Charge(
            group or user, as_weight(weight) if policy.negotiator_use_slot_weights else 1.0, limits, counts
        )


def _is_text(entry: Entry | None) -> bool:
    return entry is None or (isinstance(entry.value, str) and entry.value != "")
