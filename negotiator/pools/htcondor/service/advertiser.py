"""Our presence in the pool: the Negotiator and Accounting ads, and the port that they point to."""

import ipaddress
import os
import threading
import time
from collections import deque
from collections.abc import Iterable, Mapping
from importlib.metadata import version

from classads.ad import ClassAd
from classads.nodes import literal
from classads.parser import parse
from negotiator.model.plan import Plan
from negotiator.pools.accounting import accounting_ads
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.errors import PeerError, PeerGone, printable
from negotiator.pools.htcondor.cedar.handshake import VERSION
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.cedar.server import Server
from negotiator.pools.htcondor.peers.collector import NEGOTIATORS, Collector
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.service.command_port import CommandPort
from negotiator.pools.protocol import PoolError, PoolHost

_KEPT_CYCLES = 3
_GATHER_SECONDS = 0.5  # for the daemon to store the cycle that it has just told us of

_Update = tuple[Command, Mapping[str, object]]


class Advertiser:
    """It advertises from a thread of its own, so that a slow collector delays no cycle."""

    def __init__(self, collector: Collector, host: PoolHost) -> None:
        self._collector = collector
        self._host = host
        self._started_at = int(time.time())
        self._plan = Plan(now=0)
        self._slots: Iterable[ClassAd] = ()
        self._cycles: deque[dict[str, object]] = deque(maxlen=_KEPT_CYCLES)
        self._rivals: dict[str, str] = {}  # names by address
        self._advertised: set[str] | None = None  # accounts; None until the first update
        self._is_closed = False
        self._news, self._sending = threading.Event(), threading.Lock()
        self._address = ""
        self._server = self._listen()

    def use(self, collector: Collector) -> None:
        self._collector, self._server.rules = collector, collector.site.rules()

    def check_for_rivals(self) -> None:
        """Raise `PoolError` if another negotiator lives. One of our name overwrites our ad, and we its ad."""
        if self._collector.site.knobs.negotiator_allow_others:
            self._rivals = {}
            return
        ads = self._collector.ask(NEGOTIATORS._replace(names=("Name", "MyAddress")), WireAd.fields)
        others = self._rivals | {ad.get("myaddress", ""): ad.get("name", "") for ad in ads}
        others.pop(self._address, None)
        self._rivals = {address: name for address, name in others.items() if self._is_alive(address)}
        for address, name in self._rivals.items():
            raise PoolError(
                f"another negotiator is running: {printable(name)} at {printable(address)}. Stop it, "
                "or use --shadow, or set NEGOTIATOR_ALLOW_OTHERS = true if they are to share the pool"
            )

    def open(self) -> None:
        """Be found before the first cycle, so that no schedd's call for another goes astray."""
        self._advertise()
        threading.Thread(target=self._keep_advertising, name="advertising", daemon=True).start()

    def note_cycle(self, plan: Plan, slots: Iterable[ClassAd], figures: Mapping[str, object]) -> None:
        self._plan, self._slots = plan, slots
        self._cycles.appendleft(dict(figures))
        self._news.set()

    def negotiator_ad(self) -> ClassAd:
        site = self._collector.site
        cycles = enumerate(self._cycles.copy())
        return ClassAd(
            {
                "MyType": "Negotiator",
                "Name": site.knobs.negotiator_name,
                "Machine": site.policy.lookup("FULL_HOSTNAME") or "",
                "MyAddress": self._address,
                "NegotiatorIpAddr": self._address,
                "CondorVersion": VERSION,
                "CondorPlatform": f"$CondorPlatform: {os.uname().machine.upper()}-{os.uname().sysname} $",
                "NegotiatorVersion": version("negotiator"),
                "DaemonStartTime": self._started_at,
                "MyCurrentTime": int(time.time()),
                **{f"LastNegotiationCycle{name}{age}": each[name] for age, each in cycles for name in each},
            }
        )

    def accounting_ads(self) -> list[ClassAd]:
        site = self._collector.site
        ours = ClassAd({"NegotiatorName": site.knobs.negotiator_name})
        return [ad.updated(ours) for ad in accounting_ads(self._host.accounts(), self._plan, site.policy)]

    def claimed_slots(self) -> Iterable[ClassAd]:
        return (slot for slot in self._slots if slot.string("State") in ("Claimed", "Preempting"))

    def close(self) -> None:
        self._is_closed = True
        self._news.set()
        self._server.close()
        with self._sending:
            if self._advertised is not None:
                ours = _withdrawal("Negotiator", f"MyAddress == {literal(self._address)}")
                self._collector.tell([(Command.INVALIDATE_NEGOTIATOR_ADS, ours)])

    def _listen(self) -> Server:
        site, host = self._collector.site, self._collector.own_host()
        try:
            chosen = ipaddress.ip_address(site.policy.lookup("NETWORK_INTERFACE") or "")
            host = host if chosen.is_unspecified else str(chosen)
        except ValueError:
            pass  # a pattern, or the name of a device
        port, services = (
            site.knobs.negotiator_command_port,
            CommandPort(self._host, self, self._news.set).services(),
        )
        try:
            server = Server(host, port, services, site.rules())
        except OSError as error:
            raise PoolError(f"cannot listen on {Address(host, port)}: {error.strerror}") from None
        self._address = f"<{Address(host, server.port)}?noUDP>"
        return server

    def _is_alive(self, address: str) -> bool:
        """An ad outlives a daemon that was killed. In doubt, as when it is slow, take it to be alive."""
        try:
            parsed = Address.parse(address)
        except PeerError:
            return False
        try:
            NEGOTIATORS.ask(self._collector.site, parsed, WireAd.fields)
        except PeerError as error:
            return not isinstance(error, PeerGone)
        return True

    def _keep_advertising(self) -> None:
        while not self._is_closed:
            self._news.wait(self._collector.site.knobs.negotiator_update_interval)
            time.sleep(_GATHER_SECONDS)
            self._news.clear()
            self._advertise()

    def _advertise(self) -> None:
        with self._sending:
            if not (self._is_closed or self._rivals):
                self._collector.tell(self._updates())

    def _updates(self) -> list[_Update]:
        accounts = self.accounting_ads()
        earlier, self._advertised = self._advertised or set(), {ad.string("Name", "") for ad in accounts}
        ours = f"NegotiatorName == {literal(self._collector.site.knobs.negotiator_name)}"
        deleted = (f"{ours} && Name == {literal(name)}" for name in earlier - self._advertised)
        return [
            (Command.UPDATE_NEGOTIATOR_AD, self.negotiator_ad()),
            *((Command.UPDATE_ACCOUNTING_AD, ad) for ad in accounts),
            *((Command.INVALIDATE_ACCOUNTING_ADS, _withdrawal("Accounting", which)) for which in deleted),
        ]


def _withdrawal(ad_type: str, constraint: str) -> dict[str, object]:
    return {"MyType": "Query", "TargetType": ad_type, "Requirements": parse(constraint)}
