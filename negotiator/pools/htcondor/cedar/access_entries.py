"""One entry of an `ALLOW_` or `DENY_` list, read as HTCondor's `IpVerify` reads it."""

import ctypes
import re
import socket
from functools import cached_property
from ipaddress import IPv4Address, IPv4Network, IPv6Network, ip_address, ip_network

_POOL_USERS = {"condor": "condor_pool", "condor_pool": "condor"}
_IPV4_PREFIX = re.compile(r"(\d+(?:\.\d+){0,3})(?:\.?\*|\.)?", re.ASCII)


class PeerHost:
    """A peer's IP address, and its names, which are looked up only if an entry needs them.

    With `no_dns_domain`, its one name is made from the address, as under `NO_DNS`.
    """

    def __init__(self, address: str, no_dns_domain: str | None = None) -> None:
        parsed = ip_address(address.partition("%")[0])
        self.address = getattr(parsed, "ipv4_mapped", None) or parsed
        self._no_dns_domain = no_dns_domain

    @cached_property
    def names(self) -> list[str]:
        """Whoever holds an address can make it claim any name, so each name must lead back to it."""
        address = str(self.address)
        if self._no_dns_domain is not None:
            return [f"{re.sub('[.:]', '-', address)}.{self._no_dns_domain}"]
        try:
            name, aliases, _ = socket.gethostbyaddr(address)
        except OSError:
            return []
        return [each for each in (name, *aliases) if address in _addresses_of(each)]


class AccessEntry:
    """`user@domain`, `host`, `user@domain/host` or `+netgroup`.

    With `pool_users_alike`, `condor@` and `condor_pool@` name each other.
    """

    def __init__(self, text: str, *, pool_users_alike: bool = True, resolve: bool = True) -> None:
        self._netgroup = text[1:] if text.startswith("+") else None
        user, self._host = _split(text)
        name, at, domain = user.lower().partition("@")
        self._users = [user]
        if pool_users_alike and at and name in _POOL_USERS:
            self._users.append(f"{_POOL_USERS[name]}@{domain}")
        self._network = _network(self._host)
        is_name = not (self._netgroup or self._network or re.search("[*/<>?:]", self._host))
        self._addresses = _addresses_of(self._host) if is_name and resolve else set()

    def names(self, user: str, host: PeerHost) -> bool:
        if self._netgroup is not None:
            return any(_in_netgroup(self._netgroup, each, user) for each in (str(host.address), *host.names))
        if not any(_fits(pattern, user) for pattern in self._users):
            return False
        if self._network:
            return host.address in self._network
        if self._host in ("*", "*/*") or str(host.address) in self._addresses:
            return True
        return any(_fits(self._host, name) for name in host.names)


def has_netgroups() -> bool:
    return hasattr(ctypes.CDLL(None), "innetgr")


def _in_netgroup(group: str, host: str, user: str) -> bool:
    name, _, domain = user.rpartition("@") if "@" in user else (user, "", user)
    arguments = (text.encode(errors="replace") for text in (group, host, name, domain))
    return bool(ctypes.CDLL(None).innetgr(*arguments))


def _split(entry: str) -> tuple[str, str]:
    """Return the user part and the host part."""
    first, slash, rest = entry.partition("/")
    if not slash:
        return (entry, "*") if "@" in entry else ("*", entry)
    return ("*", entry) if "/" not in rest and _network(entry) else (first, rest)


def _fits(pattern: str, text: str) -> bool:
    """Letter case is ignored. The first `*` is a wildcard, and so is one at the end; any other is itself."""
    start, star, end = pattern.lower().partition("*")
    text = text.lower()
    if not star:
        return text == start
    rest = text[len(start) :]
    return text.startswith(start) and (end[:-1] in rest if end.endswith("*") else rest.endswith(end))


def _network(text: str) -> IPv4Network | IPv6Network | None:
    """Read `10.1.2.3`, `10.1.*`, `10.1`, `10.1.0.0/16`, `10.1.0.0/255.255.0.0`, `fd00::/8` or `fd00:1:*`."""
    text = re.sub(r"^\[(.*)\](?=/|$)", r"\1", text)
    try:
        if found := _IPV4_PREFIX.fullmatch(text):
            parts = [int(part) for part in found[1].split(".")]
            return IPv4Network((bytes(parts).ljust(4, b"\0"), 8 * len(parts)))
        if text.endswith(":*") and "/" not in text:
            return IPv6Network((text[:-1] + ":", 16 * text.count(":")), strict=False)
        base, slash, mask = text.partition("/")
        if slash and not re.fullmatch(
            "[0-9]*", mask
        ):  # HTCondor takes any one run of set bits for its length
            mask = f"{int(IPv4Address(mask)):b}".strip("0")
            mask = "no mask" if "0" in mask else str(len(mask))
        length = min(int(mask or 0) if slash else 128, ip_address(base).max_prefixlen)
        return ip_network((base, length), strict=False)
    except ValueError:
        return None


def _addresses_of(name: str) -> set[str]:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(name, None)}
    except (OSError, UnicodeError):
        return set()
