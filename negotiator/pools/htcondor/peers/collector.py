"""Asking collectors for ads, and telling them ours."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple, TypeVar

from classads.errors import InputError
from classads.nodes import Expr, Logical, Parentheses, Subscript, literal, record, reference
from classads.parser import parse
from negotiator.model.pool_health import PeerKind
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.errors import AuthenticationError, PeerError
from negotiator.pools.htcondor.cedar.handshake import words
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.peers.calls import in_background
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.peers.states import PeerStates
from negotiator.pools.htcondor.settings import PoolSettings, own_addresses
from negotiator.pools.protocol import PoolError

_T = TypeVar("_T")
_Update = tuple[Command, Mapping[str, object]]
_AVOIDED_SECONDS = 300

_log = logging.getLogger(__name__)


class Query(NamedTuple):
    command: Command
    ad_type: str
    names: Collection[str] = ()  # none stands for all
    constraint: Expr | None = None
    private: bool = False  # whether to ask for secrets, which takes more than READ
    most: int = 0  # ads; 0 stands for all

    def ask(self, site: PoolSettings, address: Address, read: Callable[[WireAd], _T]) -> list[_T]:
        query: dict[str, object] = {"MyType": "Query", "TargetType": self.ad_type}
        query["Requirements"] = self.constraint or True
        if self.names:
            query["Projection"] = " ".join(self.names)
        if self.most:
            query["LimitResults"] = self.most
        if self.private:
            query["SendPrivateAttributes"] = True
        with site.connector.open(
            address, self.command, site.limits, may_be_anonymous=not self.private
        ) as channel:
            channel.send(channel.message().ad(query))
            return list(map(read, channel.receive().listed_ads()))


SLOTS = Query(Command.QUERY_STARTD_ADS, "Machine")
CLAIMS = Query(Command.QUERY_STARTD_PVT_ADS, "Machine", private=True)
SCHEDDS = Query(Command.QUERY_SCHEDD_ADS, "Scheduler")
SUBMITTERS = Query(Command.QUERY_SUBMITTOR_ADS, "Submitter")
NEGOTIATORS = Query(Command.QUERY_NEGOTIATOR_ADS, "Negotiator")
ACCOUNTING = Query(Command.QUERY_ACCOUNTING_ADS, "Accounting")


def named(names: Iterable[str]) -> Expr:
    """A constraint for the ads of these names. It costs the collector one look-up an ad, however many."""
    return Subscript(record([(name, literal(True)) for name in names]), reference("Name"))


class CollectorDown(PoolError):
    """No collector answers. A collector that refuses us raises a plain `PoolError`."""


def heard_since(moment: int, others: Collection[str] = ()) -> Expr:
    """A constraint for the ads that were sent in that second or later, and for those of the other names."""
    recent = parse(f"LastHeardFrom >= {moment}")
    return Logical("||", (recent, named(others))) if others else recent


def heard_from(ad: WireAd) -> int:
    """When the ad was sent, or 0."""
    text = ad.field("LastHeardFrom") or ""
    return int(text) if text.isdecimal() and len(text) < 20 else 0


def all_of(*constraints: Expr | None) -> Expr | None:
    given = [Parentheses(each) for each in constraints if each is not None]
    return Logical("&&", tuple(given)) if len(given) > 1 else next(iter(given), None)


class Collector:
    """The pool's collectors, which all hold the same. One that fails is asked last for a while."""

    def __init__(self, hosts: str, site: PoolSettings, peers: PeerStates | None = None) -> None:
        self.name = hosts
        self.peers = peers or PeerStates()
        """Of the collectors, and of the schedds that they list."""
        self.site, knobs = site, site.network_knobs
        self._has_any_port = hosts.strip().endswith(":0") and len(words(hosts)) == 1  # as in a personal pool
        try:
            listed = [hosts.strip().removesuffix(":0")] if self._has_any_port else words(hosts) or [hosts]
            named = [Address.parse(host, knobs.collector_port) for host in listed]
        except PeerError as error:
            raise InputError(str(error), fix="name the pool as COLLECTOR_HOST does") from None
        preferred = (knobs.collector_host_for_negotiator or "").lower()
        ours = {preferred, preferred.partition(".")[0]}
        if preferred == (site.policy.lookup("FULL_HOSTNAME") or "").lower():
            ours.update(own_addresses(site.policy.config))
        self._named = sorted(named, key=lambda address: address.host.lower() not in ours)
        self._failed_at: dict[Address, float] = {}
        self._missed: dict[Address, str] = {}  # why each missed the last updates
        self._retries: dict[Address, Future[None]] = {}

    @property
    def addresses(self) -> list[Address]:
        """Return the collectors' addresses, in the order in which to ask them.

        If the collector picks its own port, its address file is read each time, since a restart may change
        it.
        """
        if not self._has_any_port:
            return self._named
        try:
            text = Path(self.site.network_knobs.collector_address_file).read_text(errors="replace")
            return [Address.parse(text.partition("\n")[0])]
        except (OSError, PeerError):
            return []

    def ask(self, query: Query, read: Callable[[WireAd], _T]) -> list[_T]:
        return self._first_to_serve(lambda address: query.ask(self.site, address, read))

    def check_rights(self) -> None:
        """Raise `PoolError` unless a collector lets us act as a negotiator."""
        site = self.site
        self._first_to_serve(lambda address: site.connector.identity_at(address, CLAIMS.command, site.limits))

    def tell(self, updates: Collection[_Update]) -> None:
        """Send these to all collectors at once. One that missed the last updates is not waited for."""
        awaited = []
        for address in self.addresses:
            if address not in self._missed:
                awaited.append(in_background(self._tell_one, address, updates))
            elif address not in self._retries or self._retries[address].done():
                self._retries[address] = in_background(self._tell_one, address, updates)
        for sending in awaited:
            sending.result()

    def _tell_one(self, address: Address, updates: Collection[_Update]) -> None:
        (opening, first), *others = updates
        try:
            with self.site.connector.open(address, opening, self.site.limits) as channel:
                later = (channel.message().integer(command).ad(ad) for command, ad in others)
                channel.send(channel.message().ad(first), *later)
        except PeerError as error:
            if self._missed.get(address) != str(error):
                _log.warning("The collector at %s missed an update: %s", address, error)
            self._missed[address] = str(error)
            self.peers.record(PeerKind.COLLECTOR, str(address), str(error))
        else:
            if self._missed.pop(address, None):
                _log.info("The collector at %s takes our updates again", address)
            self.peers.record(PeerKind.COLLECTOR, str(address))

    def _first_to_serve(self, exchange: Callable[[Address], _T]) -> _T:
        failures, is_refused = [], False
        for address in self._by_health():
            try:
                result = exchange(address)
            except PeerError as error:
                self._failed_at[address] = time.monotonic()
                self.peers.record(PeerKind.COLLECTOR, str(address), str(error))
                failures.append(f"the collector at {address} failed: {error}")
                is_refused |= isinstance(error, AuthenticationError)
            else:
                self._failed_at.pop(address, None)
                self.peers.record(PeerKind.COLLECTOR, str(address))
                return result
        unknown = f"the collector's port is not in {self.site.network_knobs.collector_address_file}"
        raise (PoolError if is_refused else CollectorDown)("; ".join(failures) or unknown)

    def _by_health(self) -> list[Address]:
        lately = time.monotonic() - _AVOIDED_SECONDS
        return sorted(self.addresses, key=lambda address: max(lately, self._failed_at.get(address, lately)))
