"""What the site's configuration says about reaching the pool, and about being reached."""

import os
import socket
from collections.abc import Sequence
from pathlib import Path

from negotiator.pools.htcondor.cedar.channel import ChannelLimits
from negotiator.pools.htcondor.cedar.client import Connector
from negotiator.pools.htcondor.cedar.network import Network, SharedPort
from negotiator.pools.htcondor.security import SecuritySettings, refusal, with_packaged_paths
from policies.config import Config
from policies.host import host_macros
from policies.knob_types import integer, optional
from policies.knobs import Knob
from policies.language.values import boolean
from policies.policy import Policy
from policies.real_pool import NetworkKnobs, PoolKnobs


def for_real_pool(policy: Policy) -> Policy:
    """A pool that changes its negotiator keeps its decisions, unless corrections are asked for."""
    return policy if policy.is_set("NEGOTIATOR_CORRECTIONS") else policy.stock()


class PoolSettings:
    """Raises `InputError` if a setting cannot be used."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.knobs = PoolKnobs.read(policy.config)
        self.negotiator_name = _daemon_name(self.knobs.negotiator_name, policy.lookup("FULL_HOSTNAME") or "")
        self.network_knobs = NetworkKnobs.read(config := with_packaged_paths(policy.config))
        self.network = _network(config, self.network_knobs)
        self.security = SecuritySettings(policy)
        self.limits = ChannelLimits(self.knobs.negotiator_timeout, self.knobs.negotiator_max_time_per_schedd)
        self.connector = Connector(self.security.credentials(), self.network, self.security.client_policy())


def own_addresses(config: Config) -> tuple[str, ...]:
    """This machine's best address in each IP version, the one to advertise first."""
    found = (config.lookup(name) for name in ("IP_ADDRESS", "IPV4_ADDRESS", "IPV6_ADDRESS"))
    usable = tuple(dict.fromkeys(each for each in found if each and not each.startswith("fe80:")))
    return tuple(each for each in usable if not each.startswith("127.") and each != "::1") or usable


def _daemon_name(name: str, host: str) -> str:
    """HTCondor adds the host to a daemon's name, unless the name has one or is this host's."""
    if name.lower() in (host.lower(), host.partition(".")[0].lower()):
        return host
    return name if "@" in name else f"{name}@{host}"


def _network(config: Config, knobs: NetworkKnobs) -> Network:
    if config.lookup("OUTBOUND_CCB_ADDRESS"):
        raise refusal(config, "OUTBOUND_CCB_ADDRESS", "we cannot connect through a proxy", "unset it")
    preferred = (4, 6) if knobs.prefer_outbound_ipv4 else (6, 4)
    private = knobs.private_network_interface
    return Network(
        tuple(each for each in preferred if boolean(config.lookup(f"ENABLE_IPV{each}") or "") is not False),
        () if knobs.bind_all_interfaces else own_addresses(config),
        _ports(config, "OUT_"),
        _ports(config, "IN_"),
        knobs.private_network_name,
        _shared_port(config, knobs),
        knobs.host_alias,
        knobs.tcp_forwarding_host and _resolved(config, "TCP_FORWARDING_HOST"),
        private and host_macros({"NETWORK_INTERFACE": private}.get)["IP_ADDRESS"],
    )


def _ports(config: Config, direction: str) -> Sequence[int]:
    for prefix in (direction, ""):
        names = (f"{prefix}LOWPORT", f"{prefix}HIGHPORT")
        low, high = (Knob(name, optional(integer(0, 65535)), "", "").read(config) for name in names)
        if low and high and low <= high:
            return range(low, high + 1)
        if low:
            raise refusal(config, names[0], "that is no range of ports", f"set {names[1]} at least as high")
    return (0,)


def _shared_port(config: Config, knobs: NetworkKnobs) -> SharedPort | None:
    ours = boolean(config.lookup("NEGOTIATOR_USE_SHARED_PORT") or "")
    if not (knobs.use_shared_port if ours is None else ours):
        return None
    directory = (
        config.expand("$(LOCK)/daemon_sock") if knobs.daemon_socket_dir == "auto" else knobs.daemon_socket_dir
    )
    cookie = os.environ.get("CONDOR_PRIVATE_SHARED_PORT_COOKIE")  # from condor_master
    return SharedPort(Path(knobs.shared_port_daemon_ad_file), f"\0{cookie}" if cookie else directory)


def _resolved(config: Config, name: str) -> str:
    try:
        return str(socket.getaddrinfo(config.lookup(name), None)[0][4][0])
    except (OSError, UnicodeError):
        raise refusal(config, name, "that host cannot be found", "give its IP address") from None
