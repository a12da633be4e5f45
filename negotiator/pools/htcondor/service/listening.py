"""Choosing where the daemon listens."""

import logging
import socket
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.listeners import Listener, SharedPortListener, TcpListener, address_of
from negotiator.pools.htcondor.cedar.network import source_for
from negotiator.pools.htcondor.master import inheritance
from negotiator.pools.htcondor.peers.collector import Collector
from negotiator.pools.htcondor.settings import PoolSettings, own_addresses
from negotiator.pools.protocol import PoolError

_log = logging.getLogger(__name__)


def open_listeners(collector: Collector) -> tuple[list[Listener], list[Listener]]:
    """Return the listeners that we advertise, and further ones that only `condor_master` calls.

    We advertise the first that exists of: `NEGOTIATOR_COMMAND_PORT`, what the master opened for us, an
    endpoint behind the shared port, and any free port. Raises `PoolError` if we cannot listen.
    """
    site = collector.site
    inherited = _inherited(site)
    if port := site.knobs.negotiator_command_port:
        return _own_ports(collector, [port]), inherited
    return inherited or _behind_shared_port(site) or _own_ports(collector, site.network.in_ports), []


def check_port(collector: Collector) -> str:
    """Listen for a moment, and return the address that a daemon with these settings would advertise.

    Raises `InputError` for a setting that would stop the daemon, and `PoolError` if it could not listen.
    """
    collector.site.security.server_policy()
    listeners, _ = open_listeners(collector)
    with ExitStack() as cleanup:
        for listener in listeners:
            cleanup.enter_context(closing(listener))
        return address_of(listeners, collector.site.network)


def _inherited(site: PoolSettings) -> list[Listener]:
    if given := inheritance().shared_port_socket:
        ad_file = Path(site.network_knobs.shared_port_daemon_ad_file)
        listener = SharedPortListener(socket.socket(fileno=given[1]), given[0], ad_file)
        try:
            listener.address()
        except OSError as error:
            raise PoolError(
                f"cannot read the shared port's address from {ad_file}: {error.strerror}"
            ) from None
        return [listener]
    sockets = [socket.socket(fileno=descriptor) for descriptor in inheritance().tcp_sockets]
    return [
        TcpListener(each, host)
        for host in own_addresses(site.policy.config)
        for each in sockets
        if (":" in host) == (each.family == socket.AF_INET6)
    ]


def _behind_shared_port(site: PoolSettings) -> list[Listener]:
    shared_port = site.network.shared_port
    if shared_port and shared_port.ad_file.exists():
        try:
            return [SharedPortListener.open(shared_port)]
        except OSError as error:
            _log.warning(
                "Cannot listen behind the shared port, so a firewall may keep callers out: %s", error
            )
    return []


def _own_ports(collector: Collector, ports: Sequence[int]) -> list[Listener]:
    """On `NETWORK_INTERFACE` if it is set, and else on the address that reaches the collector."""
    config = collector.site.policy.config
    hosts = own_addresses(config)
    if (config.lookup("NETWORK_INTERFACE") or "*") in ("*", "0.0.0.0", "::"):
        sources = filter(None, (source_for(address.host) for address in collector.addresses))
        first = next(sources, None) or next(iter(hosts), "127.0.0.1")
        hosts = (first, *(host for host in hosts if first in hosts and host != first))
    if not hosts:
        raise PoolError("NETWORK_INTERFACE matches no address of this machine")
    if config.lookup("CCB_ADDRESS"):
        _log.warning(
            "CCB_ADDRESS counts only behind the shared port: callers must reach our own port directly"
        )
    listeners: list[Listener] = []
    for host in hosts:
        try:
            listeners.append(TcpListener.open(host, ports))
        except OSError as error:
            for listener in listeners:
                listener.close()
            raise PoolError(f"cannot listen on {Address(host, ports[0])}: {error.strerror}") from None
    return listeners
