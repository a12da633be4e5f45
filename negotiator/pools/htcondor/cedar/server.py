"""Serving commands: the other side of the handshake, and a thread for each caller."""

import logging
import pwd
import secrets
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from attrs import field, frozen

from negotiator.pools.htcondor.cedar import filesystem_method, token_method
from negotiator.pools.htcondor.cedar.access import Authorization, Level, Peer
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
from negotiator.pools.htcondor.cedar.keys import KeyExchange

MAX_CALLERS = 64
_MAX_SESSIONS = 10_000
_LIMITS = ChannelLimits(silence=10, seconds=30, received_bytes=2**20)

log = logging.getLogger(__name__)


class CommandHandler(NamedTuple):
    level: Level
    serve: Callable[[Channel], None]


@frozen
class SecurityPolicy:
    """How callers are recognised, and what they may do."""

    credentials: Credentials
    access: Authorization
    uid_domain: str
    condor_uids: frozenset[int] = frozenset({0})  # FS knows these as the user `condor`
    anonymous_reads: bool = True


@frozen
class _Session:
    key: bytes = field(repr=False)
    caller: Peer
    expires_at: float


class Server:
    """Listens from construction until `close`. `rules` may be replaced at any time."""

    def __init__(
        self, host: str, port: int, services: Mapping[int, CommandHandler], rules: SecurityPolicy
    ) -> None:
        self.rules = rules
        self._services = services
        self._sessions: dict[str, _Session] = {}
        self._lock = threading.Lock()
        self._seats = threading.BoundedSemaphore(MAX_CALLERS)
        self._closed = threading.Event()
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, port), family=family)
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, name="command port", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # wakes `accept`
        self._listener.close()

    def _accept(self) -> None:
        while not self._closed.is_set():
            try:
                connection, (host, *_) = self._listener.accept()
            except OSError:
                self._closed.wait(0.1)  # out of descriptors, unless we are closing
                continue
            if self._seats.acquire(blocking=False):
                threading.Thread(target=self._attend, args=(connection, host), daemon=True).start()
            else:
                connection.close()

    def _attend(self, connection: socket.socket, host: str) -> None:
        try:
            with Channel(connection, _LIMITS) as channel:
                if service := self._admit(channel):
                    service.serve(channel)
        except PeerGone:
            pass
        except PeerError as error:
            log.warning("refused a caller from %s: %s", host, error)
        finally:
            self._seats.release()

    def _admit(self, channel: Channel) -> CommandHandler | None:
        opening = channel.receive()
        if opening.integer() != DC_AUTHENTICATE:
            raise PeerError("it skipped the handshake, and we never talk in clear text")
        request = opening.fields()
        command = request.get("command", "")
        service = self._services.get(int(command)) if command.isdecimal() and len(command) < 10 else None
        if service is None:
            raise PeerError(f"command {printable(command, 10)} is not supported")
        is_resumed = request.get("usesession") == "YES"
        caller = self._resume(channel, request) if is_resumed else self._negotiate(channel, request, service)
        if caller and not self._permits(caller, channel, service):
            raise AuthenticationError(f"{printable(caller.user)} lacks {service.level} for command {command}")
        return service if caller else None

    def _permits(self, caller: Peer, channel: Channel, service: CommandHandler) -> bool:
        if caller == Peer() and not (service.level is Level.READ and self.rules.anonymous_reads):
            return False
        return self.rules.access.permits(caller, channel.peer.host, service.level)

    def _resume(self, channel: Channel, request: Mapping[str, str]) -> Peer | None:
        session = self._sessions.get(request.get("sid", ""))
        if session is None or session.expires_at < time.time():
            channel.send(channel.message().ad({"ReturnCode": "SID_NOT_FOUND"}))
            return None
        # The nonce enters the digests, so that a recorded command cannot be played again.
        answer = {"ReturnCode": "AUTHORIZED", "RemoteVersion": VERSION, "Nonce": secrets.token_hex(32)}
        channel.send(channel.message().ad(answer))
        channel.encrypt(session.key)
        return session.caller

    def _negotiate(self, channel: Channel, request: Mapping[str, str], service: CommandHandler) -> Peer:
        if request.get("encryption") == "NEVER" or "AES" not in words(request.get("cryptomethods", "")):
            raise PeerError("it will not encrypt with AES, and we never talk in clear text")
        exchange = KeyExchange()
        key = exchange.key(request.get("ecdhpublickey", ""))
        offered = methods_in(request.get("authmethods", ""))
        methods = tuple(method for method in self.rules.credentials.methods if method in offered)
        insists = "REQUIRED" in (request.get("authentication"), request.get("authenticationnew"))
        authenticates = not self._permits(Peer(), channel, service) or (insists and bool(methods))
        if authenticates and not methods:
            named = printable(request.get("authmethods", "none"))
            raise AuthenticationError(f"it offers {named}, but only FS and IDTOKENS are supported")
        channel.send(channel.message().ad(self._terms(exchange, methods if authenticates else ())))
        caller, expires_at = Peer(), float("inf")
        if authenticates:
            caller, expires_at = self._authenticate(channel, methods)
            channel.send(channel.message().integer(0))  # an empty key exchange, superseded by ECDH
        channel.encrypt(key)
        session = _Session(key, caller, min(expires_at, time.time() + SESSION_SECONDS))
        channel.send(channel.message().ad(self._verdict(channel, session, service)))
        return caller

    def _terms(self, exchange: KeyExchange, methods: tuple[Method, ...]) -> dict[str, object]:
        keyring = self.rules.credentials.keyring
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
            "SessionDuration": str(SESSION_SECONDS),
            "SessionLease": SESSION_SECONDS,
            "TrustDomain": keyring.trust_domain,
            "IssuerKeys": ",".join(keyring.key_names()),
            "RemoteVersion": VERSION,
            "ECDHPublicKey": exchange.public,
        }

    def _authenticate(self, channel: Channel, methods: tuple[Method, ...]) -> tuple[Peer, float]:
        """Who calls, and until when its proof is good."""
        credentials = self.rules.credentials
        untried = [method for method in methods if method is Method.TOKEN or channel.is_local]
        while True:
            wanted = channel.receive().integer()
            method = next((method for method in untried if method.value & wanted), None)
            channel.send(channel.message().integer(method or 0))
            if method is None:
                raise AuthenticationError(f"it could not prove who it is by {names_of(methods)}")
            untried.remove(method)
            if method is Method.TOKEN:
                if token := token_method.verify(channel, credentials.keyring):
                    return Peer(token.subject, token.levels), token.expires_at
            elif (uid := filesystem_method.verify(channel, credentials.fs_directory)) is not None:
                return Peer(f"{self._account_name(uid)}@{self.rules.uid_domain}"), float("inf")

    def _account_name(self, uid: int) -> str:
        try:
            return "condor" if uid in self.rules.condor_uids else pwd.getpwuid(uid).pw_name
        except KeyError:
            return f"uid{uid}"

    def _verdict(self, channel: Channel, session: _Session, service: CommandHandler) -> dict[str, object]:
        session_id = secrets.token_hex(16)
        with self._lock:
            if len(self._sessions) >= _MAX_SESSIONS:
                del self._sessions[next(iter(self._sessions))]
            self._sessions[session_id] = session
        alike = [str(command) for command, other in self._services.items() if other.level is service.level]
        return {
            "ReturnCode": "AUTHORIZED" if self._permits(session.caller, channel, service) else "DENIED",
            "User": session.caller.user,
            "Sid": session_id,
            "ValidCommands": ",".join(alike),
            "TriedAuthentication": session.caller != Peer(),
        }
