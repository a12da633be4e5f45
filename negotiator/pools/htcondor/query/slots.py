"""Keeps a copy of the collector's slot ads between cycles, and reads again only those that have changed.

Each cycle lists every slot's name and the time of its last update, which is cheap. The list shows what has
arrived, changed and gone, even if the collector has restarted. Only those ads are then read.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from operator import itemgetter

from classads.ad import ClassAd
from classads.nodes import Expr, literal
from classads.parser import parse
from negotiator.cycle.slots.claims import unpreemptable
from negotiator.model.slots import parent_name
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.cedar.errors import printable
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.peers.calls import in_background
from negotiator.pools.htcondor.peers.claim_ids import ClaimIds
from negotiator.pools.htcondor.peers.collector import (
    SLOTS,
    Collector,
    all_of,
    heard_from,
    heard_since,
    named,
)

SAMPLE_OF_SLOTS = 200
_LISTED = ("Name", "LastHeardFrom", "UpdateSequenceNumber")

_Listing = dict[int, tuple[str, int]]
"""Each slot's name and `LastHeardFrom`, by a hash that changes whenever the slot sends an update."""
_Read = dict[str, dict[int, ClassAd]]
"""The ads of each name, by the hash of their bytes. Two machines may use one name."""

_log = logging.getLogger(__name__)


class KeptSlots:
    """The slot ads, as of the last reading.

    To update them, call `find_changes`, `read_claims` and `read_others` in turn. After a failure it is safe
    to start again from the first. An ad that has not changed in the attributes asked for stays the same
    object.
    """

    def __init__(self, collector: Collector, claim_ids: ClaimIds | None = None) -> None:
        self.by_name: dict[str, ClassAd] = {}
        self.arrived: list[ClassAd] = []
        """The ads that are new or have changed. The caller clears the list when it has dealt with them."""
        self._collector, self._claim_ids = collector, claim_ids
        policy = collector.site.policy
        self._constraint = policy.negotiator_slot_constraint
        self._is_claim = unpreemptable(policy)
        self._is_other = parse(f"({self._is_claim}) =!= true")
        self._decoder = AdDecoder()
        self._listing: _Listing = {}
        self._listed: Mapping[str, int] = {}  # how many ads bear each name
        self._newest = 0
        self._ads: dict[int, ClassAd] = {}
        self._hashes: dict[str, tuple[int, ...]] = {}
        self._others: set[str] = set()  # the names that were read by `read_others`
        self._of_claims: frozenset[str] | None = None
        self._of_others: frozenset[str] | None = None
        self._unread: set[str] = set()
        self._changed: Expr | None = None  # a constraint that selects at least the `_unread` slots
        self._has_read_claims = False

    def under(self, collector: Collector) -> "KeptSlots":
        """Return these slots for use under new settings, or a fresh start if those select other slots."""
        policy = collector.site.policy
        if (policy.negotiator_slot_constraint, unpreemptable(policy)) != (self._constraint, self._is_claim):
            return KeptSlots(collector, self._claim_ids)
        self._collector = collector
        return self

    @property
    def ads(self) -> list[ClassAd]:
        return list(self._ads.values())

    @property
    def others(self) -> Collection[str]:
        """The names of the slots that a job could be matched to."""
        return self._others

    def sample(self, names: frozenset[str]) -> list[ClassAd]:
        """The kept slots that a job could be matched to, or else a few of the collector's."""
        if self._others:
            return [self._ads[key] for name in self._others for key in self._hashes[name]]
        constraint = all_of(self._constraint, self._is_other)
        query = SLOTS._replace(names=names, constraint=constraint, most=SAMPLE_OF_SLOTS)
        return self._collector.ask(query, self._decoder.decode)

    def find_changes(self) -> None:
        """Drop the slots that have gone, note those to read, and bring the claim ids up to date.

        Claim ids are read before ads. With an id that is newer than its ad, a match could preempt a job that
        the cycle has not seen.
        """
        claim_ids, collector = self._claim_ids, self._collector
        renewed = in_background(claim_ids.refresh, collector) if claim_ids else None
        try:
            self._take(self._list())
        finally:
            self._unread.update(renewed.result() if renewed else ())
        self._unread &= self._listed.keys()
        if claim_ids:
            claim_ids.complete(collector, self._unread, self._listed)
        self._changed, self._has_read_claims = self._constraint_for_unread(), False

    def read_claims(self, names: frozenset[str]) -> None:
        """Read these attributes from the claims that have changed, and that no job can preempt."""
        if names != self._of_claims:
            self._unread |= self._hashes.keys() - self._others
            self._changed, self._of_claims, self._has_read_claims = None, names, False
        if self._unread and not self._has_read_claims and self._is_claim != literal(False):
            read = self._read(names, all_of(self._changed, self._is_claim))
            # A claim's parent shows what could ever run there. One with no parent is left to `read_others`.
            listed = self._listed
            read = {name: ads for name, ads in read.items() if parent_name(name) in listed}
            self._others.difference_update(self._keep(read))
            self._has_read_claims = True

    def read_others(self, names: frozenset[str]) -> list[ClassAd]:
        """Read these attributes from all other slots that have changed. Return the ads that differ."""
        earlier = len(self.arrived)
        if names != self._of_others:
            self._unread |= self._others
            self._changed, self._of_others = None, names
        if self._unread:
            self._others.update(self._keep(self._read(names, all_of(self._changed, self._is_other))))
        if self._unread:  # these changed between two of our queries, share their name, or have no parent
            read = self._read(names, named(self._unread))
            self._others.update(self._keep(read, complete=True))
        if self._unread:
            self._forget(self._unread.copy())
        return self.arrived[earlier:]

    def verify(self) -> int:
        """Read every ad again. Return how many had changed without showing it in the list."""
        if self._of_claims is None or self._of_others is None:
            return 0
        listing, hashes = self._listing, self._hashes.copy()
        unread, self._unread = self._unread, set(self._listed)
        if self._claim_ids:
            self._claim_ids.refresh(self._collector, everything=True)
        self._changed, self._has_read_claims = None, False
        self.read_claims(self._of_claims)
        self.read_others(self._of_others)
        different = {name for name, own in self._hashes.items() if hashes.get(name, own) != own} - unread
        if different:
            updated = (listing[key][0] for key in listing.keys() - self._list().keys())
            different.difference_update(updated, self._of_the_newest_second())
        if different:
            _log.warning(
                "%d slots changed at the collector without a new LastHeardFrom, such as %s",
                len(different),
                printable(min(different)),
            )
        return len(different)

    def _list(self) -> _Listing:
        known = self._listing.get

        def line(ad: WireAd) -> tuple[int, tuple[str, int]]:
            return (key := hash(ad.body)), known(key) or (ad.field("Name") or "", heard_from(ad))

        return dict(self._collector.ask(SLOTS._replace(names=_LISTED, constraint=self._constraint), line))

    def _take(self, listing: _Listing) -> None:
        # A second update within the newest second of the last list may look just like the first.
        self._unread.update(self._of_the_newest_second())
        earlier, self._listing = self._listing, listing
        self._unread.update((listing.get(key) or earlier[key])[0] for key in listing.keys() ^ earlier.keys())
        self._listed = Counter(map(itemgetter(0), listing.values()))
        self._newest = max(map(itemgetter(1), listing.values()), default=0)
        gone = self._unread - self._listed.keys()
        if hosts := {name.partition("@")[2] for name in gone if not parent_name(name)}:
            nearby = (name for name in self._listed if name.partition("@")[2] in hosts)
            self._unread.update(name for name in nearby if parent_name(name) in gone)
        for name in gone:
            self._drop(name)

    def _of_the_newest_second(self) -> list[str]:
        return [name for name, heard in self._listing.values() if heard == self._newest]

    def _constraint_for_unread(self) -> Expr | None:
        """Return a constraint that selects the unread slots, or None if it is better to ask for all.

        Most are selected by the time of their last update. Those that a child collector or a slow clock has
        dated earlier are selected by name.
        """
        unread = self._unread
        times = sorted(heard for name, heard in self._listing.values() if name not in unread)
        if not times:
            return None
        since = times[-1 - len(times) // 100] + 1  # ignore the latest 1%, whose clocks may be fast
        earlier = [name for name, heard in self._listing.values() if heard < since and name in unread]
        return heard_since(since, earlier) if len(earlier) < len(times) else None

    def _read(self, names: frozenset[str], constraint: Expr | None) -> _Read:
        unread, known, decode = self._unread, self._ads.get, self._decoder.read

        def wanted(wire: WireAd) -> tuple[str, int, ClassAd] | None:
            if (name := wire.field("Name") or "") not in unread:
                return None
            ad = known(key := hash(wire.body))  # keyed SipHash: as good as the bytes, and far smaller
            return name, key, decode(wire) if ad is None else ad

        # A collector answers in the query's letter case.
        spelled = [*names - {"name"}, "Name"] if names else ()
        query = SLOTS._replace(names=spelled, constraint=all_of(self._constraint, constraint))
        read: _Read = defaultdict(dict)
        for name, key, ad in filter(None, self._collector.ask(query, wanted)):
            read[name][key] = ad
        return read

    def _keep(self, read: _Read, *, complete: bool = False) -> list[str]:
        """Store the ads of each name whose listed ads were all read, and return those names."""
        names = [name for name, ads in read.items() if complete or len(ads) == self._listed[name]]
        for name in names:
            ads, earlier = read[name], self._hashes.get(name, ())
            if (hashes := tuple(sorted(ads))) != earlier:
                for key in earlier:
                    del self._ads[key]
                self._ads.update(ads)
                self._hashes[name], self.by_name[name] = hashes, ads[hashes[0]]
                self.arrived += ads.values()
        self._unread.difference_update(names)
        return names

    def _forget(self, gone: set[str]) -> None:
        """Drop slots that vanished after they were listed. The next list shows them as new, or as gone."""
        for key in [key for key, (name, _) in self._listing.items() if name in gone]:
            self._listing[~key] = self._listing.pop(key)
        for name in gone:
            self._drop(name)

    def _drop(self, name: str) -> None:
        for key in self._hashes.pop(name, ()):
            del self._ads[key]
        self.by_name.pop(name, None)
        self._others.discard(name)
        self._unread.discard(name)
