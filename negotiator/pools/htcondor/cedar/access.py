"""Who may do what, by the `ALLOW_` and `DENY_` lists of the pool's configuration."""

import ipaddress
import re
import socket
from collections.abc import Iterator, Mapping
from enum import StrEnum
from fnmatch import fnmatchcase

from attrs import field, frozen

ANONYMOUS = "unauthenticated@unmapped"


class Level(StrEnum):
    READ = "READ"
    WRITE = "WRITE"
    NEGOTIATOR = "NEGOTIATOR"
    DAEMON = "DAEMON"
    ADMINISTRATOR = "ADMINISTRATOR"


_GRANTED_BY = {
    Level.READ: set(Level),
    Level.WRITE: {Level.WRITE, Level.DAEMON, Level.ADMINISTRATOR},
}


@frozen
class Peer:
    user: str = ANONYMOUS
    levels: frozenset[str] | None = None  # what its token limits it to


@frozen
class Authorization:
    """A level with no `ALLOW_` list is open to nobody."""

    allow: Mapping[Level, tuple[str, ...]] = field(factory=dict)
    deny: Mapping[Level, tuple[str, ...]] = field(factory=dict)

    def permits(self, caller: Peer, host: str, level: Level) -> bool:
        granting = _GRANTED_BY.get(level, {level})
        if caller.levels is not None and caller.levels.isdisjoint(granting):
            return False

        def listed(lists: Mapping[Level, tuple[str, ...]], level: Level) -> bool:
            return any(_names(entry, caller.user, host) for entry in lists.get(level, ()))

        if listed(self.deny, level):
            return False
        return any(listed(self.allow, each) and not listed(self.deny, each) for each in granting)


def _names(entry: str, user: str, host: str) -> bool:
    """Whether `user@domain`, `host` or `user@domain/host` names this caller."""
    first, slash, rest = entry.partition("/")
    if "@" in first or (slash and not _network(entry)):
        return _fits(user, first) and (not slash or _is_host(rest, host))
    return _is_host(entry, host)


def _is_host(pattern: str, host: str) -> bool:
    if network := _network(pattern):
        return ipaddress.ip_address(host) in network
    if re.fullmatch(r"[\d.*]+", pattern):
        return _fits(host, pattern)
    if "*" not in pattern:
        return host in _addresses_of(pattern)
    return any(_fits(name.lower(), pattern.lower()) for name in _confirmed_names(host))


def _fits(text: str, pattern: str) -> bool:
    return fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))  # only `*` is a wildcard


def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        return ipaddress.ip_network(text.replace("[", "").replace("]", ""), strict=False)
    except ValueError:
        return None


def _addresses_of(name: str) -> set[str]:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(name, None)}
    except (OSError, UnicodeError):
        return set()


def _confirmed_names(host: str) -> Iterator[str]:
    """Whoever holds an address can make it claim any name, so the name must lead back to it."""
    try:
        name, aliases, _ = socket.gethostbyaddr(host)
    except OSError:
        return
    yield from (each for each in (name, *aliases) if host in _addresses_of(each))
