"""The server's side of the handshake: who is calling, and whether it may give its command."""

import itertools
import math
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from attrs import define, field, frozen

from negotiator.pools.htcondor.cedar import authentication
from negotiator.pools.htcondor.cedar.access import Authorization, Level, Peer
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.channel import Channel
from negotiator.pools.htcondor.cedar.errors import AuthenticationError, MethodFailed, PeerError, printable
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

_MAX_SESSIONS = 10_000
_STUBBORN_TRIES = 5


class CommandHandler(NamedTuple):
    level: Level  # it also chooses the authentication settings
    serve: Callable[[Channel], None]
    other_levels: tuple[Level, ...] = ()  # these will do as well


@frozen
class LevelPolicy:
    """The `SEC_<level>_` settings of one level."""

    methods: tuple[Method, ...]
    authentication: Requirement = Requirement.OPTIONAL
    legacy_authentication: Requirement = Requirement.OPTIONAL  # for clients that encrypt only after it
    session_seconds: int = SESSION_SECONDS
    lease_seconds: int = SESSION_SECONDS  # for which a session may lie unused; 0 is no limit


@frozen
class SecurityPolicy:
    """How callers are recognised, and what they may do."""

    credentials: Credentials
    access: Authorization
    levels: Mapping[Level, LevelPolicy] = field(factory=dict)

    def of(self, level: Level) -> LevelPolicy:
        return self.levels.get(level) or LevelPolicy(self.credentials.methods)


@define
class _ServerSession:
    key: bytes = field(repr=False)
    caller: Peer
    level: Level | None  # the one whose authentication settings it passed; None if we handed it out
    expires_at: float
    host: str | None = None  # the only one that may resume it, because its id travels in clear text
    lease: float = math.inf
    used_at: float = field(factory=time.time)

    def is_for(self, level: Level, host: str) -> bool:
        return self.level in (None, level) and self.host in (None, host)

    def is_live(self) -> bool:
        return time.time() < min(self.expires_at, self.used_at + self.lease)


class CallerAdmission:
    """Admits callers, and keeps their sessions. Threads may share it."""

    def __init__(self, handlers: Mapping[int, CommandHandler], policy: SecurityPolicy) -> None:
        self._handlers = handlers
        self._policy = policy
        self._sessions: dict[str, _ServerSession] = {}
        self._granted: dict[str, _ServerSession] = {}
        self._lock = threading.Lock()
        self._family_refusals = itertools.count(1)

    def use(self, policy: SecurityPolicy) -> None:
        """Sessions end if the rules for tokens or methods have changed, so that a revocation holds at once.

        Otherwise they stay, because a schedd whose session is refused does not repeat its RESCHEDULE.
        """
        before, self._policy = self._policy, policy
        if (before.credentials.keyring, before.levels) != (policy.credentials.keyring, policy.levels):
            self._sessions = {}

    def grant(self, session: Session, caller: Peer) -> None:
        """Admit any peer that has the security session's key as `caller`, until `caller.expires_at`."""
        with self._lock:
            live = {name: each for name, each in self._granted.items() if each.is_live()}
            self._granted = live | {session.id: _ServerSession(session.key, caller, None, caller.expires_at)}

    def revoke(self, user: str) -> None:
        """End the sessions that were granted to this user."""
        with self._lock:
            self._granted = {name: each for name, each in self._granted.items() if each.caller.user != user}

    def admit(self, channel: Channel, own_address: Address) -> CommandHandler | None:
        """The handler to run, if anything is left to do. Raises `PeerError` for a caller who is refused."""
        opening = channel.receive()
        if opening.integer() != DC_AUTHENTICATE:
            raise PeerError("it skipped the handshake, and we never talk in clear text")
        request = opening.fields()
        given = _number(request, "command")
        is_question = given in (DC_SEC_QUERY, DC_AUTHENTICATE)  # only whether it would be allowed
        command = _number(request, "authcommand") if is_question else given
        handler = self._handlers.get(command)
        if handler is None:
            raise PeerError(f"command {command} is not supported")
        if request.get("usesession", "").upper().startswith("Y"):
            if not self._resume(channel, request, handler):
                return None
            is_permitted, failure = self._permits(channel, handler), ""
        else:
            handshake = Handshake(channel, self._policy.credentials, request, own_address)
            is_permitted, failure = self._negotiate(handshake, handler)
        if not is_permitted:
            lack = f"{printable(channel.caller.user)} lacks {handler.level} for command {command}"
            raise AuthenticationError(f"{lack}: {failure}" if failure else lack)
        if given == DC_SEC_QUERY:
            channel.send(channel.message().ad({"AuthorizationSucceeded": True}))
        return None if is_question else handler

    def _permits(self, channel: Channel, handler: CommandHandler) -> bool:
        access = self._policy.access
        return access.permits(channel.caller, channel.peer.host, handler.level, *handler.other_levels)

    def _resume(self, channel: Channel, request: Mapping[str, str], handler: CommandHandler) -> bool:
        """Only a granted session may be resumed without our answer, as `condor_master` does."""
        name, wants_answer = request.get("sid", ""), request.get("resumeresponse", "").lower() == "true"
        session = self._granted.get(name) or (self._sessions.get(name) if wants_answer else None)
        if session is None or not session.is_live() or not session.is_for(handler.level, channel.peer.host):
            channel.send(channel.message().ad({"ReturnCode": "SID_NOT_FOUND"}))
            if name.startswith("family:") and next(self._family_refusals) == _STUBBORN_TRIES:
                raise PeerError(
                    "it keeps taking us for a child of its condor_master, as HTCondor 23 does. Let the "
                    "master start us, or set NEGOTIATOR.USE_SHARED_PORT = false"
                )
            return False
        if wants_answer:  # the nonce enters the digests, so that a recorded command cannot be played again
            answer = {"ReturnCode": "AUTHORIZED", "RemoteVersion": VERSION, "Nonce": secrets.token_hex(32)}
            channel.send(channel.message().ad(answer))
        channel.encrypt(session.key)
        channel.caller, session.used_at = session.caller, time.time()
        return True

    def _negotiate(self, handshake: Handshake, handler: CommandHandler) -> tuple[bool, str]:
        """Return whether the caller is permitted, and why it failed to authenticate if it did."""
        channel, request, sessions = handshake.channel, handshake.theirs, self._sessions
        policy, exchange = self._policy.of(handler.level), KeyExchange()
        refuses = Requirement.NEVER in (_wanted(request, "encryption"), _wanted(request, "integrity"))
        if refuses or "AES" not in words(request.get("cryptomethods", "").upper()):
            raise PeerError("it will not encrypt with AES, and we never talk in clear text")
        key = exchange.key(request.get("ecdhpublickey", ""))
        methods, is_required = _methods_for(handshake, policy)
        terms = _terms(handshake, policy, methods) | {"ECDHPublicKey": exchange.public}
        channel.send(channel.message().ad(terms | {"AuthRequired": is_required}))
        failure = ""
        if methods:
            try:
                channel.caller = authentication.verify(handshake, methods)
            except MethodFailed as error:
                failure = f"it could not prove who it is by {names_of(methods)}: {error}"
                if is_required:
                    raise AuthenticationError(failure) from None
        channel.encrypt(key)
        is_permitted, name = self._permits(channel, handler), secrets.token_hex(16)
        if is_permitted:
            ends_at = min(channel.caller.expires_at, time.time() + policy.session_seconds)
            lease = policy.lease_seconds or math.inf
            with self._lock:
                if len(sessions) >= _MAX_SESSIONS:
                    del sessions[next(iter(sessions))]
                sessions[name] = _ServerSession(
                    key, channel.caller, handler.level, ends_at, channel.peer.host, lease
                )
        alike = [str(command) for command, other in self._handlers.items() if other.level is handler.level]
        verdict = {"ReturnCode": "AUTHORIZED" if is_permitted else "DENIED", "User": channel.caller.user}
        verdict |= {"Sid": name, "ValidCommands": ",".join(alike)}
        channel.send(channel.message().ad({**verdict, "TriedAuthentication": bool(methods)}))
        return is_permitted, failure


def _number(request: Mapping[str, str], name: str) -> int:
    text = request.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 10 else -1


def _wanted(request: Mapping[str, str], name: str) -> Requirement:
    return Requirement.parse(request.get(name, "")) or Requirement.NEVER


def _methods_for(handshake: Handshake, policy: LevelPolicy) -> tuple[tuple[Method, ...], bool]:
    """The methods to try, if the two sides' wishes call for any, and whether one must succeed."""
    request = handshake.theirs
    if "authenticationnew" in request:
        wishes = _wanted(request, "authenticationnew"), policy.authentication
    else:
        wishes = _wanted(request, "authentication"), policy.legacy_authentication
    is_required = Requirement.REQUIRED in wishes
    if Requirement.NEVER in wishes and is_required:
        raise AuthenticationError("one of us requires authentication, and the other forbids it")
    if Requirement.NEVER in wishes or max(wishes) is Requirement.OPTIONAL:
        return (), False
    usable = tuple(each for each in policy.methods if authentication.can_verify(each, handshake.credentials))
    offered = request.get("authmethods", "")
    if not (methods := tuple(method for method in usable if method in methods_in(offered))):
        raise AuthenticationError(
            f"it offers {printable(offered)}, and we accept {names_of(usable) or 'none'}"
        )
    return methods, is_required


def _terms(handshake: Handshake, policy: LevelPolicy, methods: tuple[Method, ...]) -> dict[str, object]:
    keyring, asked = handshake.credentials.keyring, _number(handshake.theirs, "sessionduration")
    return {
        "Enact": "YES",
        "Authentication": "YES" if methods else "NO",
        "Encryption": "YES",
        "Integrity": "YES",
        "AuthMethods": names_of(methods[:1]),
        "AuthMethodsList": names_of(methods),
        "CryptoMethods": "AES",
        "CryptoMethodsList": "AES",
        "NegotiatedSession": True,
        "SessionDuration": str(min(policy.session_seconds, asked if asked > 0 else SESSION_SECONDS)),
        "SessionLease": policy.lease_seconds,
        "TrustDomain": keyring.trust_domain,
        "IssuerKeys": ",".join(keyring.key_names()) if Method.TOKEN in methods else "",
        "RemoteVersion": VERSION,
    }
