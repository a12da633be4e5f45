"""Who may do what, by the `ALLOW_` and `DENY_` lists of the pool's configuration."""

import math
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum

from attrs import frozen

from negotiator.pools.htcondor.cedar.access_entries import AccessEntry, PeerHost

UNAUTHENTICATED = "unauthenticated@unmapped"


class Level(StrEnum):
    ALLOW = "ALLOW"  # open to everyone
    READ = "READ"
    WRITE = "WRITE"
    NEGOTIATOR = "NEGOTIATOR"
    ADMINISTRATOR = "ADMINISTRATOR"
    CONFIG = "CONFIG"
    DAEMON = "DAEMON"
    ADVERTISE_STARTD = "ADVERTISE_STARTD"
    ADVERTISE_SCHEDD = "ADVERTISE_SCHEDD"
    ADVERTISE_MASTER = "ADVERTISE_MASTER"
    CLIENT = "CLIENT"  # the servers that we are willing to call

    @property
    def implied(self) -> "Level | None":
        """The next lower level that this one grants."""
        if self in (Level.ALLOW, Level.READ, Level.CLIENT):
            return None
        return Level.WRITE if self in (Level.ADMINISTRATOR, Level.DAEMON) else Level.READ

    def and_implied(self) -> Iterator["Level"]:
        yield self
        if self.implied:
            yield from self.implied.and_implied()


@frozen
class Peer:
    """Who is at the other end of a connection."""

    user: str = UNAUTHENTICATED
    limits: frozenset[str] | None = None  # the levels that its token limits it to
    granted: frozenset[Level] = frozenset()  # the levels that it has whatever the lists say
    expires_at: float = math.inf  # when its token does

    def may_ask_for(self, level: Level) -> bool:
        if self.limits is None or level is Level.ALLOW:
            return True
        return any(level in limit.and_implied() for limit in Level if limit in self.limits)


class Authorization:
    """The lists of each level. Host names in them are resolved here, once, as HTCondor does at a reconfig."""

    def __init__(
        self,
        allow: Mapping[Level, Sequence[str]],
        deny: Mapping[Level, Sequence[str]] | None = None,
        *,
        pool_users_alike: bool = True,
        no_dns_domain: str | None = None,
    ) -> None:
        texts = {text for lists in (allow, deny or {}) for each in lists.values() for text in each}
        resolve = no_dns_domain is None
        entries = {
            text: AccessEntry(text, pool_users_alike=pool_users_alike, resolve=resolve) for text in texts
        }
        self._allow, self._deny = (
            {level: [entries[text] for text in lists.get(level, ())] for level in Level}
            for lists in (allow, deny or {})
        )
        self._no_dns_domain = no_dns_domain

    def permits(self, peer: Peer, address: str, *levels: Level) -> bool:
        """Whether a peer at this IP address may give a command that any of these levels allows."""
        host = PeerHost(address, self._no_dns_domain)
        return any(map(peer.may_ask_for, levels)) and any(self._has(peer, host, level) for level in levels)

    def _has(self, peer: Peer, host: PeerHost, level: Level) -> bool:
        if level is Level.ALLOW or any(level in granted.and_implied() for granted in peer.granted):
            return True
        if any(entry.names(peer.user, host) for entry in self._deny[level]):
            return False
        return any(entry.names(peer.user, host) for entry in self._allow[level]) or any(
            self._has(peer, host, higher) for higher in Level if higher.implied is level
        )
