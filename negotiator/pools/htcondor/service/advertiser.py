"""Our presence in the pool: the Negotiator and Accounting ads, and the port that they point to."""

import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from classads.ad import ClassAd
from classads.nodes import literal
from classads.parser import parse
from negotiator.model.memory import Account
from negotiator.model.plan import Plan
from negotiator.model.pool_health import PeerKind
from negotiator.pools.accounting import accounting_ads
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.errors import PeerError, PeerGone, printable
from negotiator.pools.htcondor.cedar.handshake import words
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.master import is_under_had
from negotiator.pools.htcondor.peers.collector import NEGOTIATORS, SUBMITTERS, Collector
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.service.command_port import CommandPort
from negotiator.pools.htcondor.service.command_server import CommandServer
from negotiator.pools.htcondor.service.negotiator_ad import CycleRecord, Moment, NegotiatorAd
from negotiator.pools.htcondor.service.priority_table import with_parent
from negotiator.pools.protocol import PoolError, PoolHost
from policies.accountant import AccountantKnobs

_GATHER_SECONDS = 0.5  # for the daemon to store the cycle that it has just told us of

_Update = tuple[Command, Mapping[str, object]]


class Advertiser:
    """It advertises from a thread of its own, so that a slow collector delays no cycle."""

    def __init__(self, collector: Collector, host: PoolHost) -> None:
        self._collector = collector
        self._host = host
        self._plan = Plan(now=0)
        self._slots: Iterable[ClassAd] = ()
        self._ad, self._accounts = NegotiatorAd(), _ActiveAccounts()
        self._rivals: dict[str, str] = {}  # names by address
        self._has_advertised = False
        self._is_closed = False
        self._news, self._sending = threading.Event(), threading.Lock()
        self._server = CommandServer(collector)

    def use(self, collector: Collector) -> None:
        self._server.use(collector.site)
        self._collector = collector

    def check_for_rivals(self) -> None:
        """Raise `PoolError` if another negotiator lives. One of our name overwrites our ad, and we its ad."""
        site = self._collector.site
        if site.knobs.negotiator_allow_others or is_under_had(site.policy):
            self._rivals = {}
            return
        ads = self._collector.ask(NEGOTIATORS._replace(names=("Name", "MyAddress")), WireAd.fields)
        others = self._rivals | {ad.get("myaddress", ""): ad.get("name", "") for ad in ads}
        others.pop(self._server.address(), None)
        self._rivals = {address: name for address, name in others.items() if self._is_alive(address)}
        for address, name in self._rivals.items():
            raise PoolError(
                f"another negotiator is running: {printable(name)} at {printable(address)}. Stop it, "
                "or use --shadow, or set NEGOTIATOR_ALLOW_OTHERS = true if they are to share the pool"
            )

    def open(self) -> None:
        """Be found before the first cycle, so that no schedd's call for another goes astray."""
        self._server.start(
            CommandPort(self._host, self, self._news.set, self._server.may_set_factor).services()
        )
        self._advertise()
        self._withdraw_predecessors()
        threading.Thread(target=self._keep_advertising, name="advertising", daemon=True).start()

    def note_cycle(
        self, plan: Plan, slots: Iterable[ClassAd], began: Moment, read: Moment, matches: int
    ) -> None:
        self._plan, self._slots = plan, slots
        schedds = [peer for peer in self._collector.peers.health().peers if peer.kind is PeerKind.SCHEDD]
        down = {peer.name for peer in schedds if not peer.is_up}
        self._ad.note(
            CycleRecord.of(plan, began, read, matches, len(schedds) - len(down), self._submitters_at(down))
        )
        self._news.set()

    def negotiator_ad(self) -> ClassAd:
        site = self._collector.site
        return self._ad.ad(site.policy, site.negotiator_name, self._server.address())

    def accounting_ads(self) -> list[ClassAd]:
        site = self._collector.site
        ours = ClassAd({"NegotiatorName": site.negotiator_name})
        return [ad.updated(ours) for ad in accounting_ads(self._host.accounts(), self._plan, site.policy)]

    def claimed_slots(self) -> Iterable[ClassAd]:
        return (slot for slot in self._slots if slot.string("State") in ("Claimed", "Preempting"))

    def close(self) -> None:
        self._is_closed = True
        self._news.set()
        with self._sending:
            if self._has_advertised:
                ours = _withdrawal("Negotiator", f"MyAddress == {literal(self._server.address())}")
                self._collector.tell([(Command.INVALIDATE_NEGOTIATOR_ADS, ours)])
        self._server.close()

    def _withdraw_predecessors(self) -> None:
        """Under `condor_had`, withdraw the ads of the other central managers' negotiators.

        Otherwise the ads of a lost central manager would send schedds and tools to it for 15 minutes.
        """
        site = self._collector.site
        if not is_under_had(site.policy) or site.knobs.negotiator_allow_others:
            return
        managers = (entry.partition(":")[0] for entry in words(site.policy.lookup("HAD_LIST")))
        others = literal(",".join(name for name in managers if name.lower() != site.negotiator_name.lower()))
        negotiators = f"stringListIMember(Name, {others})"
        accounts = f"stringListIMember(NegotiatorName, {others})"
        self._collector.tell(
            [
                (Command.INVALIDATE_NEGOTIATOR_ADS, _withdrawal("Negotiator", negotiators)),
                (Command.INVALIDATE_ACCOUNTING_ADS, _withdrawal("Accounting", accounts)),
            ]
        )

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
                self._has_advertised = True
                self._collector.tell(self._updates())

    def _updates(self) -> list[_Update]:
        site = self._collector.site
        own = self.negotiator_ad().updated(self._server.administrator_session())
        due, deleted = self._accounts.changes(self._host.accounts(), self._plan)
        if not AccountantKnobs.read(site.policy.config).negotiator_advertise_accounting:
            return [(Command.UPDATE_NEGOTIATOR_AD, own)]
        ads = [
            with_parent(ad) if ad.flag("IsAccountingGroup") else ad
            for ad in self.accounting_ads()
            if ad.flag("IsAccountingGroup") or ad.string("Name") in due
        ]
        ours = f"NegotiatorName == {literal(site.negotiator_name)}"
        withdrawals = (_withdrawal("Accounting", f"{ours} && Name == {literal(name)}") for name in deleted)
        return [
            (Command.UPDATE_NEGOTIATOR_AD, own),
            *((Command.UPDATE_ACCOUNTING_AD, ad) for ad in ads),
            *((Command.INVALIDATE_ACCOUNTING_ADS, withdrawal) for withdrawal in withdrawals),
        ]

    def _submitters_at(self, schedds: set[str]) -> set[str]:
        with suppress(PoolError):
            query = SUBMITTERS._replace(names=("Name", "ScheddName"))
            ads = self._collector.ask(query, WireAd.fields) if schedds else []
            return {ad.get("name", "") for ad in ads if ad.get("scheddname") in schedds}
        return set()


class _ActiveAccounts:
    """Chooses the accounts to advertise. The ads of inactive ones expire at the collector."""

    def __init__(self) -> None:
        self._settings: dict[str, object] | None = None
        self._active: set[str] = set()

    def changes(self, accounts: Mapping[str, Account], plan: Plan) -> tuple[set[str], set[str]]:
        """Return the accounts that are or just were active or were set anew, and the deleted ones."""
        settings: dict[str, object] = {
            name: (it.factor, it.ceiling, it.floor) for name, it in accounts.items()
        }
        before, self._settings = settings if self._settings is None else self._settings, settings
        was_active, self._active = self._active, {share.submitter for share in plan.shares}
        set_anew = {name for name in settings if settings[name] != before.get(name)}
        return self._active | was_active | set_anew, before.keys() - settings.keys()


def _withdrawal(ad_type: str, constraint: str) -> dict[str, object]:
    return {"MyType": "Query", "TargetType": ad_type, "Requirements": parse(constraint)}
