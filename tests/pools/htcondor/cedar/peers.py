"""Our own server on a loopback port, and peers that misbehave."""

import socket
import threading
from contextlib import contextmanager, suppress

from negotiator.pools.htcondor.cedar.access import Authorization, Level
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.handshake import Credentials
from negotiator.pools.htcondor.cedar.listeners import TcpListener
from negotiator.pools.htcondor.cedar.server import SecurityPolicy, Server

ANYONE = Authorization(dict.fromkeys(Level, ("*",)))


@contextmanager
def serving(services, credentials=None, access=ANYONE, port=0, levels=None):
    listener = TcpListener.open("127.0.0.1", [port])
    address = Address("127.0.0.1", listener.port)
    policy = SecurityPolicy(credentials or Credentials(), access, levels or {})
    server = Server([listener], lambda: str(address), services, policy)
    server.start()
    try:
        yield address
    finally:
        server.close()


@contextmanager
def misbehaving(behaviour):
    """A peer that does `behaviour(socket)` with each connection, then hangs up."""

    def attend():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection, suppress(OSError):
                    behaviour(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=attend, daemon=True).start()
        try:
            yield Address(*listener.getsockname())
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def packet(body, last=True):
    return bytes([last]) + len(body).to_bytes(4) + body


def wait_for_hang_up(connection):
    while connection.recv(4096):
        pass
