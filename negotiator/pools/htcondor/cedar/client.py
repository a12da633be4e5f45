"""Opening a command at a daemon: resume a security session, or make one."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from attrs import field, frozen

from negotiator.pools.htcondor.cedar import authentication, ccb
from negotiator.pools.htcondor.cedar.access import UNAUTHENTICATED, Authorization, Level, Peer
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.channel import Channel, ChannelLimits
from negotiator.pools.htcondor.cedar.errors import (
    AuthenticationError,
    MethodFailed,
    PeerError,
    PeerGone,
    printable,
)
from negotiator.pools.htcondor.cedar.handshake import (
    DC_AUTHENTICATE,
    DC_SEC_QUERY,
    SESSION_SECONDS,
    VERSION,
    Credentials,
    Handshake,
    Method,
    Requirement,
    Session,
    methods_in,
    names_of,
    words,
)
from negotiator.pools.htcondor.cedar.keys import KeyExchange
from negotiator.pools.htcondor.cedar.network import Network, is_local, through_shared_port

__all__ = ["ClientPolicy", "Connector", "Session"]

# Named to a server so that it answers with its own list, and does not just hang up. We use only our own.
_ALL_METHODS = "FS,TOKEN,PASSWORD,SSL,KERBEROS,SCITOKENS,MUNGE,FS_REMOTE,CLAIMTOBE,NTSSPI,ANONYMOUS"


@frozen
class ClientPolicy:
    """What we demand of the daemons that we call."""

    authentication: Requirement = Requirement.REQUIRED
    read_authentication: Requirement = Requirement.PREFERRED  # for commands that carry no secret
    servers: Authorization = field(factory=lambda: Authorization({Level.CLIENT: ["*"]}))
    uses_capabilities: bool = True  # the sessions that schedds hand to the collector
    family: Session | None = None  # shared by the daemons of one condor_master
    session_seconds: int = SESSION_SECONDS


class _Use(NamedTuple):
    """What a session is kept for. One that nobody vouched for must never carry a secret."""

    address: Address
    command: int
    may_be_anonymous: bool


class Connector:
    """Keeps the sessions that it has made. Threads may share it."""

    def __init__(
        self, credentials: Credentials, network: Network | None = None, policy: ClientPolicy | None = None
    ) -> None:
        self._credentials = credentials
        self._network = network or Network()
        self._policy = policy or ClientPolicy()
        self._sessions: dict[_Use, Session] = {}
        self._failed_at: dict[str, float] = {}  # of CCB servers; the last to fail is tried last

    def open(
        self,
        address: Address,
        command: int,
        limits: ChannelLimits,
        *,
        session: Session | None = None,
        may_be_anonymous: bool = False,
    ) -> Channel:
        """An encrypted channel, ready for the command's payload."""
        use = _Use(address, command, may_be_anonymous)
        channel = self._connect(address, limits)
        own = self._sessions.get(use)
        family = self._policy.family if not own and is_local(channel.peer.host) else None
        for known in (session if self._policy.uses_capabilities else None, own, family):
            if known and known.expires_at > time.monotonic():
                with _closed_on_failure(channel):
                    if _resume(channel, command, known):
                        return channel
                channel.close()
                channel = self._connect(address, limits)
        self._sessions.pop(use, None)
        with _closed_on_failure(channel):
            self._negotiate(channel, use, {"Command": command})
        return channel

    def resume(self, address: Address, command: int, limits: ChannelLimits, session: Session) -> Channel:
        """Connect under an existing security session. Unlike `open`, it never negotiates a new one."""
        with _closed_on_failure(self._connect(address, limits)) as channel:
            if not _resume(channel, command, session):
                raise AuthenticationError("it does not know the session that it gave us")
        return channel

    def identity_at(
        self, address: Address, command: int, limits: ChannelLimits, *, may_be_anonymous: bool = False
    ) -> str:
        """Ask who the daemon takes us for. Raises `PeerError` if it would deny the command."""
        with self._connect(address, limits) as channel:
            question = {"Command": DC_SEC_QUERY, "AuthCommand": command}
            user = self._negotiate(channel, _Use(address, command, may_be_anonymous), question)
            channel.receive()
            return user

    def _connect(self, address: Address, limits: ChannelLimits) -> Channel:
        """Through the daemon's brokers if it has any, and else, or if they all fail, directly."""
        route, failures = self._network.route(address), []
        for broker in sorted(route.brokers, key=lambda each: self._failed_at.get(each.address, 0)):
            try:
                where = Address.parse(broker.address)
                if where.brokers:
                    raise PeerError("it is itself behind a broker, which is not supported")
                with self.open(where, ccb.CCB_REQUEST, limits, may_be_anonymous=True) as request:
                    channel = ccb.reversed_connection(request, broker.id, self._network, limits)
                return through_shared_port(channel, route.endpoint)
            except PeerError as error:
                self._failed_at[broker.address] = time.monotonic()
                failures.append(
                    f"its CCB server {printable(broker.address.partition('?')[0])} failed: {error}"
                )
        try:
            return self._network.connect(route, limits)
        except PeerError as error:
            raise type(error)("; ".join([str(error), *failures])) from None

    def _negotiate(self, channel: Channel, use: _Use, request: Mapping[str, int]) -> str:
        """Make a new session, and return who the server takes us for."""
        policy, exchange = self._policy, KeyExchange()
        wanted = policy.read_authentication if use.may_be_anonymous else policy.authentication
        terms = _agree(channel, {**request, **self._offer(wanted), "ECDHPublicKey": exchange.public})
        key = exchange.key(terms.get("ecdhpublickey", ""))
        server, failure = UNAUTHENTICATED, "it will not authenticate"
        if terms.get("authentication") == "YES":
            try:
                server, failure = self._authenticate(channel, terms, use, wanted), ""
            except MethodFailed as error:
                accepted = printable(terms.get("authmethodslist", ""))
                failure = f"it accepts the authentication methods {accepted}, but {error}"
                if terms.get("authrequired", "").lower() != "false":
                    raise AuthenticationError(failure) from None
        if failure and wanted is Requirement.REQUIRED:
            raise AuthenticationError(failure)
        if not policy.servers.permits(Peer(server), channel.peer.host, Level.CLIENT):
            raise AuthenticationError(f"it is {printable(server)}, whom ALLOW_CLIENT or DENY_CLIENT refuses")
        channel.encrypt(key)
        verdict = _verdict(channel, failure)
        self._keep(use, key, verdict)
        return printable(verdict.get("user", UNAUTHENTICATED))

    def _offer(self, wanted: Requirement) -> dict[str, object]:
        return {
            "AuthMethods": ",".join(
                dict.fromkeys(words(f"{names_of(self._credentials.methods)},{_ALL_METHODS}"))
            ),
            "CryptoMethods": "AES",
            "Authentication": "REQUIRED",  # for daemons that encrypt only after authenticating
            "AuthenticationNew": wanted.name,
            "Encryption": "REQUIRED",
            "Integrity": "REQUIRED",
            "OutgoingNegotiation": "REQUIRED",
            "NewSession": "YES",
            "Enact": "NO",
            "NegotiatedSession": True,
            "SessionDuration": str(self._policy.session_seconds),
            "SessionLease": self._policy.session_seconds,
            "RemoteVersion": VERSION,
        }

    def _authenticate(
        self, channel: Channel, terms: Mapping[str, str], use: _Use, wanted: Requirement
    ) -> str:
        ours = set(self._credentials.methods)
        if use.may_be_anonymous and wanted is not Requirement.REQUIRED:
            ours.add(Method.ANONYMOUS)
        methods = [method for method in methods_in(terms.get("authmethodslist", "")) if method in ours]
        return authentication.prove(Handshake(channel, self._credentials, terms, use.address), methods)

    def _keep(self, use: _Use, key: bytes, verdict: Mapping[str, str]) -> None:
        now = time.monotonic()
        session = Session(verdict.get("sid", ""), key, now + self._policy.session_seconds * 0.9)
        commands = [int(word) for word in re.findall(r"\d{1,9}", verdict.get("validcommands", ""))]
        live = {each: kept for each, kept in self._sessions.copy().items() if kept.expires_at > now}
        self._sessions = live | {use._replace(command=command): session for command in commands}


@contextmanager
def _closed_on_failure(channel: Channel) -> Iterator[Channel]:
    try:
        yield channel
    except BaseException:
        channel.close()
        raise


def _agree(channel: Channel, offer: Mapping[str, object]) -> dict[str, str]:
    channel.send(channel.message().integer(DC_AUTHENTICATE).ad(offer))
    try:
        terms = channel.receive().fields()
    except PeerGone as error:
        raise type(error)(f"{error}: it is not running, or forbids encryption") from None
    if terms.get("encryption") != "YES" or words(terms.get("cryptomethods"))[:1] != ["AES"]:
        raise PeerError("it will not encrypt with AES, and we never talk in clear text")
    return terms


def _verdict(channel: Channel, failure: str) -> dict[str, str]:
    """`failure` is why we did not authenticate, if we did not."""
    try:
        verdict = channel.receive().fields()
    except PeerGone:
        if failure:
            raise AuthenticationError(failure) from None
        raise
    if verdict.get("returncode") != "AUTHORIZED":
        user = printable(verdict.get("user", "an anonymous user"))
        denial = f"it denies this command to {user}; see its ALLOW_ settings"
        raise AuthenticationError(f"{failure}; so {denial}" if failure else denial)
    return verdict


def _resume(channel: Channel, command: int, session: Session) -> bool:
    """False if the daemon does not know the session. It then hangs up."""
    request = {"Command": command, "UseSession": "YES", "Sid": session.id, "ResumeResponse": True}
    request |= {"RemoteVersion": VERSION, "CryptoMethods": "AES"}
    channel.send(channel.message().integer(DC_AUTHENTICATE).ad(request))
    is_known = channel.receive().fields().get("returncode") == "AUTHORIZED"
    if is_known:
        channel.encrypt(session.key)
    return is_known
