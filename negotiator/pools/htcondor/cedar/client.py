"""Opening a command at a daemon: resume a security session, or make one."""

import re
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from attrs import field, frozen

from classads.values import to_bytes
from negotiator.pools.htcondor.cedar import filesystem_method, token_method
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.channel import Channel, ChannelLimits
from negotiator.pools.htcondor.cedar.errors import AuthenticationError, PeerError, PeerGone, printable
from negotiator.pools.htcondor.cedar.handshake import (
    DC_AUTHENTICATE,
    SESSION_SECONDS,
    VERSION,
    Credentials,
    Method,
    methods_in,
    names_of,
    words,
)
from negotiator.pools.htcondor.cedar.keys import KeyExchange, session_key

# Offered after our own and never chosen, so that a server that wants one of them says which.
_METHODS_WE_LACK = "SSL,KERBEROS,SCITOKENS,MUNGE,PASSWORD,FS_REMOTE,CLAIMTOBE,NTSSPI"
_CAPABILITY = re.compile(r"(?P<id>.*)#\[.*\](?P<secret>\w+)")
_ANONYMOUS = 128


@frozen
class Session:
    id: str = field(repr=False)
    key: bytes = field(repr=False)
    expires_at: float = float("inf")

    @classmethod
    def granted_by(cls, capability: str) -> "Session | None":
        """The session that a daemon set up in advance for whoever may read its private attributes."""
        found = _CAPABILITY.fullmatch(capability)
        return cls(found["id"], session_key(to_bytes(found["secret"]))) if found else None


class _Use(NamedTuple):
    """What a session is kept for. One that nobody vouched for must never carry a secret."""

    address: Address
    command: int
    may_be_anonymous: bool


class Connector:
    """Keeps the sessions that it has made. Threads may share it."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._sessions: dict[_Use, Session] = {}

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
        for known in filter(None, (session, self._sessions.get(use))):
            if known.expires_at > time.monotonic() and (channel := _resumed(address, command, limits, known)):
                return channel
        self._sessions.pop(use, None)
        methods = names_of(self._credentials.methods) + ",ANONYMOUS" * may_be_anonymous
        try:
            return self._negotiated(use, limits, f"{methods},{_METHODS_WE_LACK}")
        except AuthenticationError as error:
            if not may_be_anonymous:
                raise
            try:  # from version 24 on, a daemon can encrypt without any method
                return self._negotiated(use, limits, methods="")
            except PeerError:
                raise error from None

    def _negotiated(self, use: _Use, limits: ChannelLimits, methods: str) -> Channel:
        channel = Channel.connect(use.address, limits)
        try:
            exchange = KeyExchange()
            terms = _agree(channel, use.command, exchange, methods)
            key = exchange.key(terms.get("ecdhpublickey", ""))
            if terms.get("authentication") == "YES":
                self._authenticate(channel, terms, use)
                channel.receive()  # an empty key exchange, superseded by ECDH
            elif not use.may_be_anonymous:
                raise AuthenticationError("it will not authenticate")
            channel.encrypt(key)
            self._keep(use, key, _verdict(channel))
        except BaseException:
            channel.close()
            raise
        return channel

    def _authenticate(self, channel: Channel, terms: Mapping[str, str], use: _Use) -> None:
        accepted = terms.get("authmethodslist", "")
        proofs, failures = self._proofs(channel, terms)
        if use.may_be_anonymous and "ANONYMOUS" in words(accepted):
            proofs[_ANONYMOUS] = lambda: channel.receive().integer() == 1
        while proofs:
            channel.send(channel.message().integer(sum(proofs)))
            chosen = channel.receive().integer()
            if chosen not in proofs:
                break
            if proofs.pop(chosen)():
                return
            failures.append(f"it refused our {Method(chosen).name or 'anonymous'} proof")
        why = "; ".join(failures) or "only FS and IDTOKENS are supported"
        raise AuthenticationError(f"it accepts the authentication methods {printable(accepted)}, but {why}")

    def _proofs(
        self, channel: Channel, terms: Mapping[str, str]
    ) -> tuple[dict[int, Callable[[], bool]], list[str]]:
        """The methods that we can try here, and why not the others."""
        accepted = methods_in(terms.get("authmethodslist", ""))
        proofs: dict[int, Callable[[], bool]] = {}
        obstacles = []
        if Method.FS in accepted and channel.is_local:
            proofs[Method.FS] = lambda: filesystem_method.prove(channel, self._credentials.fs_directory)
        elif Method.FS in accepted:
            obstacles.append("FS works only on its own machine")
        if Method.TOKEN in accepted:
            issuer = terms.get("trustdomain", "")
            if token := self._credentials.keyring.token_for(issuer, words(terms.get("issuerkeys", ""))):
                proofs[Method.TOKEN] = lambda: token_method.prove(channel, token)
            else:
                obstacles.append(f"we hold no IDTOKEN issued by {printable(issuer)}")
        return proofs, obstacles

    def _keep(self, use: _Use, key: bytes, verdict: Mapping[str, str]) -> None:
        now = time.monotonic()
        session = Session(verdict.get("sid", ""), key, now + SESSION_SECONDS * 0.9)
        commands = [int(word) for word in re.findall(r"\d{1,9}", verdict.get("validcommands", ""))]
        live = {each: kept for each, kept in self._sessions.copy().items() if kept.expires_at > now}
        self._sessions = live | {use._replace(command=command): session for command in commands}


def _agree(channel: Channel, command: int, exchange: KeyExchange, methods: str) -> dict[str, str]:
    offer = {
        "Command": command,
        "AuthMethods": methods or "ANONYMOUS",
        "CryptoMethods": "AES",
        "Authentication": "REQUIRED" if methods else "OPTIONAL",
        "Encryption": "REQUIRED",
        "Integrity": "REQUIRED",
        "OutgoingNegotiation": "REQUIRED",
        "NewSession": "YES",
        "Enact": "NO",
        "NegotiatedSession": True,
        "SessionDuration": str(SESSION_SECONDS),
        "SessionLease": SESSION_SECONDS,
        "RemoteVersion": VERSION,
        "ECDHPublicKey": exchange.public,
    }
    channel.send(channel.message().integer(DC_AUTHENTICATE).ad(offer))
    try:
        terms = channel.receive().fields()
    except PeerGone as error:
        raise PeerGone(f"{error}: it is not running, or forbids encryption") from None
    if terms.get("encryption") != "YES" or words(terms.get("cryptomethods"))[:1] != ["AES"]:
        raise PeerError("it will not encrypt with AES, and we never talk in clear text")
    return terms


def _verdict(channel: Channel) -> dict[str, str]:
    verdict = channel.receive().fields()
    if verdict.get("returncode") != "AUTHORIZED":
        user = printable(verdict.get("user", "an anonymous user"))
        raise AuthenticationError(f"it denies this command to {user}; see its ALLOW_ settings")
    return verdict


def _resumed(address: Address, command: int, limits: ChannelLimits, session: Session) -> Channel | None:
    """None if the daemon no longer knows the session."""
    request = {"Command": command, "UseSession": "YES", "Sid": session.id, "ResumeResponse": True}
    request |= {"RemoteVersion": VERSION, "CryptoMethods": "AES"}
    channel = Channel.connect(address, limits)
    try:
        channel.send(channel.message().integer(DC_AUTHENTICATE).ad(request))
        is_known = channel.receive().fields().get("returncode") == "AUTHORIZED"
    except BaseException:
        channel.close()
        raise
    if not is_known:
        channel.close()
        return None
    channel.encrypt(session.key)
    return channel
