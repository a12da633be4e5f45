"""CCB: reaching a daemon behind a firewall, by asking its broker to have it connect to us."""

import hmac
import secrets
import selectors
import time
from contextlib import closing, suppress

from classads.values import to_bytes
from negotiator.pools.htcondor.cedar.channel import Channel, ChannelLimits
from negotiator.pools.htcondor.cedar.errors import PeerError, printable
from negotiator.pools.htcondor.cedar.listeners import Listener, SharedPortListener, TcpListener, address_of
from negotiator.pools.htcondor.cedar.network import Network

CCB_REQUEST = 68
_CCB_REVERSE_CONNECT = 69


def reversed_connection(broker: Channel, daemon_id: str, network: Network, limits: ChannelLimits) -> Channel:
    """`broker` is open for CCB_REQUEST. The channel that is returned is ready for a handshake."""
    secret, deadline = secrets.token_hex(20), time.monotonic() + limits.silence
    with closing(_listener(broker, network)) as listener, selectors.DefaultSelector() as selector:
        request = {"CCBID": daemon_id, "ClaimId": secret, "Name": "NEGOTIATOR"}
        broker.send(broker.message().ad(request | {"MyAddress": address_of([listener], network)}))
        selector.register(broker, selectors.EVENT_READ)
        selector.register(listener.socket, selectors.EVENT_READ)
        while (left := deadline - time.monotonic()) > 0:
            ready = [key.fileobj for key, _ in selector.select(left)]
            if listener.socket in ready:
                if channel := _accepted(listener, secret, limits):
                    return channel
            elif broker in ready:
                answer = broker.receive().fields()
                if answer.get("result", "").lower() != "true":
                    raise PeerError(printable(answer.get("errorstring", "it refused"), 400))
                selector.unregister(broker)
    raise PeerError("the daemon did not connect to us in time")


def _listener(broker: Channel, network: Network) -> Listener:
    if network.shared_port:
        with suppress(OSError):
            return SharedPortListener.open(network.shared_port)
    try:
        return TcpListener.open(broker.local.host, network.in_ports)
    except OSError as error:
        raise PeerError(f"we cannot listen for its connection: {error.strerror}") from None


def _accepted(listener: Listener, secret: str, limits: ChannelLimits) -> Channel | None:
    """None if the caller is not the daemon that we asked for."""
    try:
        channel = Channel(listener.caller_on(listener.socket.accept()[0]), limits)
    except (OSError, PeerError):
        return None
    with suppress(PeerError):
        greeting = channel.receive()
        command, shown = greeting.integer(), greeting.fields().get("claimid", "")
        if command == _CCB_REVERSE_CONNECT and hmac.compare_digest(to_bytes(shown), secret.encode()):
            channel.restart_digests()
            return channel
    channel.close()
    return None
