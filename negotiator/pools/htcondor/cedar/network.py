"""Our place in the network: which of a daemon's addresses we dial, and from where."""

import errno
import random
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from attrs import evolve, frozen

from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.channel import Channel, ChannelLimits, peer_error
from negotiator.pools.htcondor.cedar.errors import PeerError, PeerGone

_SHARED_PORT_CONNECT = 75
_FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}


@frozen
class SharedPort:
    """Where `condor_shared_port` tells its address, and where it looks for the daemons behind it."""

    ad_file: Path
    socket_directory: str  # with a leading NUL if it is in Linux's abstract namespace


@frozen
class Network:
    versions: tuple[int, ...] = (4, 6)  # of IP, the preferred one first
    sources: tuple[str, ...] = ()  # the addresses that our connections must come from, if any
    out_ports: Sequence[int] = (0,)
    in_ports: Sequence[int] = (0,)
    private_network: str | None = None
    shared_port: SharedPort | None = None
    alias: str | None = None
    forwarding_host: str | None = None  # a machine that forwards our ports to us
    private_host: str | None = None

    def route(self, address: Address) -> Address:
        """A daemon on our own private network is called directly, at its private address if it has one."""
        if not address.private_network or address.private_network != self.private_network:
            return address
        if not address.private_address:
            return evolve(address, brokers=())
        private = Address.parse(address.private_address)
        return evolve(private, alias=private.alias or address.alias)

    def connect(self, address: Address, limits: ChannelLimits) -> Channel:
        """Try each of the daemon's IP addresses, the best first."""
        failures = []
        for host, port in self._candidates(address):
            try:
                connection = self._dial(host, port, limits.silence)
            except OSError as error:
                failures.append(peer_error(error))
                continue
            return through_shared_port(Channel(connection, limits), address.endpoint)
        raise failures[0] if failures else PeerError("it has no address in an IP version that we may use")

    def _candidates(self, address: Address) -> list[tuple[str, int]]:
        try:
            found = [
                (str(each[4][0]), port)
                for host, port in address.ports
                for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            ]
        except UnicodeError:
            raise PeerGone("that is no host name") from None
        except OSError as error:
            raise peer_error(error) from None

        def undesirability(candidate: tuple[str, int]) -> tuple[int, ...]:
            host = ip_address(candidate[0])
            return host.is_loopback or host.is_link_local, host.is_private, self.versions.index(host.version)

        return sorted((each for each in found if _version(each[0]) in self.versions), key=undesirability)

    def _dial(self, host: str, port: int, seconds: float) -> socket.socket:
        source = next((each for each in self.sources if _version(each) == _version(host)), "")
        if source or self.out_ports[0]:
            connection = bound_socket(source or ("::" if ":" in host else "0.0.0.0"), self.out_ports)
        else:
            connection = socket.socket(_FAMILIES[_version(host)])
        try:
            connection.settimeout(seconds)
            connection.connect((host, port))
        except OSError:
            connection.close()
            raise
        return connection


def bound_socket(host: str, ports: Sequence[int], *, reuse: bool = False) -> socket.socket:
    """A TCP socket on a free one of these ports. With `reuse`, one that was just closed counts as free."""
    new = socket.socket(_FAMILIES[_version(host)])
    new.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
    first = random.randrange(len(ports))
    for step in range(len(ports)):
        try:
            new.bind((host, ports[first - step]))
            break
        except OSError as error:
            if error.errno != errno.EADDRINUSE or step == len(ports) - 1:
                new.close()
                raise
    return new


def is_local(host: str) -> bool:
    """Whether an IP address is this machine's: the system would send to it from that same address."""
    return ip_address(host).is_loopback or source_for(host) == host


def source_for(host: str) -> str | None:
    """The address that a connection to this host would come from. Nothing is sent."""
    with suppress(OSError, UnicodeError):
        for family, kind, _, _, target in socket.getaddrinfo(host, 9, type=socket.SOCK_DGRAM):
            with suppress(OSError), socket.socket(family, kind) as probe:
                probe.connect(target)
                return str(probe.getsockname()[0])
    return None


def _version(host: str) -> int:
    return 6 if ":" in host else 4


def through_shared_port(channel: Channel, endpoint: str | None) -> Channel:
    """Ask the shared port at the other end, if there is one, to pass the connection on to a daemon."""
    if endpoint:
        request = channel.message().integer(_SHARED_PORT_CONNECT).string(endpoint)
        try:
            channel.send(request.string("negotiator").integer(-1).integer(0))
        except PeerError:
            channel.close()
            raise
        channel.restart_digests()
    return channel
