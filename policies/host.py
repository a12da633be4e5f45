"""The macros that name this machine and its addresses, found the way HTCondor finds them."""

from __future__ import annotations

import functools
import ipaddress
import socket
from collections.abc import Callable
from fnmatch import fnmatchcase

import psutil

from policies.language.values import boolean, items

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_Lookup = Callable[[str], str | None]


def host_macros(lookup: _Lookup) -> dict[str, str]:
    """Return `FULL_HOSTNAME`, `IP_ADDRESS` and their kin. `lookup` gives the knobs that they depend on."""
    addresses = _addresses(lookup)
    by_version = {address.version: str(address) for address in reversed(addresses)}
    best = str(addresses[0]) if addresses else ""
    name = _name(lookup, best)
    if "." not in name and (domain := lookup("DEFAULT_DOMAIN_NAME")):
        name += "." + domain.removeprefix(".")
    return {
        "FULL_HOSTNAME": name,
        "HOSTNAME": name.partition(".")[0],
        "IP_ADDRESS": best,
        "IP_ADDRESS_IS_IPV6": str(":" in best).lower(),
        **{f"IPV{version}_ADDRESS": address for version, address in by_version.items()},
    }


def _name(lookup: _Lookup, address: str) -> str:
    if chosen := lookup("NETWORK_HOSTNAME"):
        return chosen
    if address and boolean(lookup("NO_DNS") or "false"):
        return address.replace(".", "-").replace(":", "-")
    return _canonical(socket.gethostname())


@functools.cache
def _canonical(name: str) -> str:
    try:
        return socket.getaddrinfo(name, None, flags=socket.AI_CANONNAME)[0][3] or name
    except (OSError, UnicodeError):
        return name or "localhost"


def _addresses(lookup: _Lookup) -> list[_Address]:
    """Return the addresses that `NETWORK_INTERFACE` allows, the best first."""
    wanted = (lookup("NETWORK_INTERFACE") or "*").strip().lower()
    try:
        return [ipaddress.ip_address(wanted)]
    except ValueError:
        patterns = items(wanted)
    families = {socket.AF_INET: "ENABLE_IPV4", socket.AF_INET6: "ENABLE_IPV6"}
    enabled = {family for family, knob in families.items() if boolean(lookup(knob) or "auto") is not False}
    found = [
        ipaddress.ip_address(entry.address.partition("%")[0])
        for device, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family in enabled
        and any(
            fnmatchcase(text, pattern) for pattern in patterns for text in (device.lower(), entry.address)
        )
    ]
    return sorted(found, key=_undesirability)


def _undesirability(address: _Address) -> tuple[bool, ...]:
    is_ipv6 = address.version == 6
    return is_ipv6 and address.is_link_local, address.is_loopback, address.is_link_local, address.is_private
