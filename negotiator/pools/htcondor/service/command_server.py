"""The daemon's command port: where it listens, whom it lets in, and the sessions that it hands out."""

import logging
import os
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from classads.ad import ClassAd
from classads.limits import Abandoned
from negotiator.pools.htcondor.cedar.access import Level, Peer
from negotiator.pools.htcondor.cedar.channel import Channel
from negotiator.pools.htcondor.cedar.handshake import VERSION, Session
from negotiator.pools.htcondor.cedar.keys import session_key
from negotiator.pools.htcondor.cedar.listeners import address_of
from negotiator.pools.htcondor.cedar.server import CommandHandler, Server
from negotiator.pools.htcondor.master import inheritance
from negotiator.pools.htcondor.peers.collector import Collector
from negotiator.pools.htcondor.service.daemon_commands import daemon_commands
from negotiator.pools.htcondor.service.listening import open_listeners
from negotiator.pools.htcondor.settings import PoolSettings

_MASTER = Peer("condor@parent", granted=frozenset({Level.ADMINISTRATOR, Level.DAEMON}))
_FAMILY = Peer("condor@family", granted=frozenset(Level) - {Level.CONFIG})
_REMOTE_ADMINISTRATOR = "collector-side@matchsession"
_ADMINISTRATOR_SECONDS = 1800
_RENEWAL_SECONDS = 30

_log = logging.getLogger(__name__)


class CommandServer:
    """Listens from construction, and serves from `start`. Raises `InputError` or `PoolError` if it cannot."""

    def __init__(self, collector: Collector) -> None:
        self._site = collector.site
        self._policy = self._site.security.server_policy()
        self._advertised, others = open_listeners(collector)
        self._handlers = daemon_commands(lambda: self._site.policy.config)
        self._server = Server([*self._advertised, *others], self.address, self._handlers, self._policy)
        self._capability, self._capability_made_at = "", 0.0
        self._address_file: Path | None = None

    def address(self) -> str:
        return address_of(self._advertised, self._site.network)

    def start(self, handlers: Mapping[int, CommandHandler]) -> None:
        self._handlers.update(handlers)
        if session := inheritance().session:
            self._server.admission.grant(session, _MASTER)
        self._follow_settings()
        self._server.start()
        _log.info("Listening at %s", self.address())
        if inheritance().address:
            self._write_banner()

    def use(self, site: PoolSettings) -> None:
        """Take new settings, or raise `InputError` and change nothing. Where we listen stays as it is."""
        self._site, self._policy = site, site.security.server_policy()
        self._server.admission.use(self._policy)
        self._follow_settings()

    def close(self) -> None:
        self._server.close()
        if self._address_file:
            with suppress(OSError):
                self._address_file.unlink()

    def administrator_session(self) -> ClassAd:
        """A secret for the collector alone, which passes it on to its own administrators."""
        if not self._site.security.knobs.sec_enable_remote_administration:
            return ClassAd()
        if time.time() > self._capability_made_at + _RENEWAL_SECONDS:
            name, secret, now = (
                f"admin_{self.address()}#{secrets.token_hex(8)}",
                secrets.token_hex(32),
                time.time(),
            )
            caller = Peer(
                _REMOTE_ADMINISTRATOR, None, frozenset({Level.ADMINISTRATOR}), now + _ADMINISTRATOR_SECONDS
            )
            self._server.admission.grant(Session(name, session_key(secret.encode())), caller)
            levels = set(Level.ADMINISTRATOR.and_implied())
            commands = ",".join(
                str(number) for number, each in self._handlers.items() if each.level in levels
            )
            terms = f'Encryption="YES";Integrity="YES";CryptoMethods="AES";ValidCommands="{commands}";'
            self._capability, self._capability_made_at = f"{name}#[{terms}]{secret}", now
        return ClassAd({"_condor_PrivRemoteAdminCapability": self._capability})

    def may_set_factor(self, channel: Channel, account: str) -> bool:
        """Administrators may. For others, `PRIORITY_FACTOR_AUTHORIZATION` lists how the name may begin."""
        if self._policy.access.permits(channel.caller, channel.peer.host, Level.ADMINISTRATOR):
            return True
        rules = self._site.policy.user_maps.get("priority_factor_authorization")
        try:
            starts = (rules and rules.canonical("*", channel.caller.user)) or ""
        except Abandoned:
            return False
        return account.startswith(tuple(filter(None, map(str.strip, starts.split(",")))))

    def _write_banner(self) -> None:
        """`condor_who` learns a daemon's process id and address from such lines in `NEGOTIATOR_LOG`."""
        lines = (
            "** negotiator (CONDOR_NEGOTIATOR) STARTING UP",
            f"** PID = {os.getpid()}",
            "** Log last touched time unavailable",
            f"DaemonCore: command socket at {self.address()}",
        )
        may_create = os.O_CREAT if os.geteuid() else 0  # condor_negotiator could not use a log of root's
        path, now = self._site.policy.lookup("NEGOTIATOR_LOG") or "", time.strftime("%m/%d/%y %H:%M:%S")
        with suppress(OSError):
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW | may_create, 0o644)
            with open(descriptor, "w") as log:
                log.writelines(f"{now} {line}\n" for line in lines)

    def _follow_settings(self) -> None:
        admission, security = self._server.admission, self._site.security
        admission.revoke(_FAMILY.user)
        if (family := inheritance().family_session) and security.knobs.sec_use_family_session:
            admission.grant(family, _FAMILY)
        if not security.knobs.sec_enable_remote_administration:
            admission.revoke(_REMOTE_ADMINISTRATOR)
            self._capability_made_at = 0.0
        for warning in security.warnings():
            _log.warning("%s", warning)
        if path := self._site.network_knobs.negotiator_address_file:
            try:
                self._address_file = Path(path)
                self._address_file.write_text(f"{self.address()}\n{VERSION}\n")
            except OSError as error:
                _log.warning("Cannot write NEGOTIATOR_ADDRESS_FILE %s: %s", path, error.strerror)
