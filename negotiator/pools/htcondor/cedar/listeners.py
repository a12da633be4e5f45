"""The sockets on which connections reach us: a TCP port of our own, or an endpoint behind the shared port."""

import os
import re
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.channel import peer_error
from negotiator.pools.htcondor.cedar.errors import PeerError, PeerGone
from negotiator.pools.htcondor.cedar.network import Network, SharedPort, bound_socket

_PASS_SOCKET = b"\1" + (8).to_bytes(4) + (76).to_bytes(8)  # one packet, with SHARED_PORT_PASS_SOCK
_PASS_SECONDS = 10


class TcpListener:
    def __init__(self, listening: socket.socket, host: str | None = None) -> None:
        """`host` is the address to advertise, if the socket is bound to all."""
        self.socket = listening
        bound, self.port = listening.getsockname()[:2]
        self.host: str = host or bound

    @classmethod
    def open(cls, host: str, ports: Sequence[int] = (0,)) -> "TcpListener":
        listening = bound_socket(host, ports, reuse=len(ports) == 1)
        listening.listen()
        return cls(listening)

    def caller_on(self, accepted: socket.socket) -> socket.socket:
        return accepted

    def close(self) -> None:
        self.socket.close()


class SharedPortListener:
    """A Unix socket over which `condor_shared_port` hands us the connections that name our endpoint."""

    def __init__(self, listening: socket.socket, name: str, ad_file: Path) -> None:
        self.socket = listening
        self._name = name
        self._ad_file = ad_file
        self._address = ""

    @classmethod
    def open(cls, shared_port: SharedPort) -> "SharedPortListener":
        """Raises `OSError` if no shared port is running here, or we may not put a socket behind it."""
        directory, listening = shared_port.socket_directory, socket.socket(socket.AF_UNIX)
        name = f"{directory}/negotiator_{os.getpid()}_{secrets.token_hex(4)}"
        listener = cls(listening, name, shared_port.ad_file)
        try:
            listener.address()
            if not directory.startswith("\0") and not os.path.isdir(directory):
                os.mkdir(directory, 0o755)
                with suppress(OSError):  # if root made it, HTCondor's own daemons must be able to use it too
                    os.chown(directory, os.stat(os.path.dirname(directory)).st_uid, -1)
            listening.bind(name)
            listening.listen()
        except OSError:
            listening.close()
            raise
        return listener

    def address(self) -> str:
        """The shared port's address with our endpoint. It changes when that daemon gets a new CCB id."""
        try:
            found = re.search(r'^MyAddress = "(<.*>)"$', self._ad_file.read_text(errors="replace"), re.M)
            if not found:
                raise OSError(0, "it holds no address", str(self._ad_file))
            self._address = _with_endpoint(found[1], os.path.basename(self._name))
        except OSError:
            if not self._address:
                raise
        return self._address

    def caller_on(self, accepted: socket.socket) -> socket.socket:
        with accepted:
            try:
                accepted.settimeout(_PASS_SECONDS)
                is_passing = accepted.recv(len(_PASS_SOCKET), socket.MSG_WAITALL) == _PASS_SOCKET
                passed = socket.recv_fds(accepted, 1, 1)[1] if is_passing else []
                if not passed:
                    raise PeerGone("the shared port passed us no connection")
                caller = socket.socket(fileno=passed[0])
            except OSError as error:
                raise peer_error(error) from None
        if caller.family not in (socket.AF_INET, socket.AF_INET6):
            caller.close()
            raise PeerError("the shared port passed us no TCP connection")
        return caller

    def touch(self) -> None:
        """`condor_preen` removes a socket file that nobody has touched for hours."""
        with suppress(OSError, ValueError):
            os.utime(self._name)

    def close(self) -> None:
        self.socket.close()
        if os.path.isabs(self._name):
            with suppress(OSError):
                os.unlink(self._name)


Listener = TcpListener | SharedPortListener


def address_of(listeners: Sequence[Listener], network: Network) -> str:
    """The address to advertise: that of the first listener, and of the other TCP ports if it is one."""
    if isinstance(listeners[0], SharedPortListener):
        return listeners[0].address()
    own = [Address(each.host, each.port) for each in listeners if isinstance(each, TcpListener)]
    public = [Address(network.forwarding_host, own[0].port)] if network.forwarding_host else own
    listed = "+".join(address.host_and_port.replace(":", "-") for address in public)
    options = [f"addrs={listed}", *([f"alias={network.alias}"] if network.alias else []), "noUDP"]
    private = Address(network.private_host or own[0].host, own[0].port)
    if network.private_network and private != public[0]:
        options += [f"PrivAddr={_quoted(f'<{private}>')}", f"PrivNet={_quoted(network.private_network)}"]
    return f"<{public[0]}?{'&'.join(options)}>"


def _with_endpoint(sinful: str, endpoint: str) -> str:
    start, _, query = sinful.strip("<>").partition("?")
    options = [
        f"PrivAddr={_quoted(_with_endpoint(unquote(option[9:]), endpoint))}"
        if option.startswith("PrivAddr=")
        else option
        for option in query.split("&")
        if option and not option.startswith("sock=")
    ]
    return f"<{start}?{'&'.join([*options, f'sock={endpoint}'])}>"


def _quoted(text: str) -> str:
    return quote(text, safe=":[]+")
