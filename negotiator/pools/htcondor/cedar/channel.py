"""One TCP connection, as a series of messages."""

import hashlib
import io
import socket
import struct
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from attrs import frozen

from negotiator.pools.htcondor.cedar.access import Peer
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.errors import PeerError, PeerGone, PeerHungUp
from negotiator.pools.htcondor.cedar.keys import Decryptor, Encryptor
from negotiator.pools.htcondor.cedar.messages import MessageReader, MessageWriter

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_HEADER = struct.Struct(">BI")
_MAX_PACKET_BYTES = 2**20
_SENT_PACKET_BYTES = 2**16
_PACKETS_AT_ONCE = 32  # few enough to stay in the processor's cache
_MAX_CLEAR_BYTES = 2**17
_NO_PACKETS: Iterator[bytes] = iter(())


@frozen
class ChannelLimits:
    """What one connection may cost us."""

    silence: float = 30  # seconds without progress
    seconds: float = 120
    received_bytes: int = 2**31


class _Wire(io.RawIOBase):
    """A socket that holds its peer to the limits."""

    def __init__(self, connection: socket.socket, limits: ChannelLimits) -> None:
        self._socket = connection
        self._limits = limits
        self._deadline = time.monotonic() + limits.seconds
        self._received = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if self._received > self._limits.received_bytes:
            raise PeerError(f"it sent more than {self._limits.received_bytes:,} bytes")
        try:
            count = self._timed().recv_into(buffer)
        except OSError as error:
            raise peer_error(error) from None
        self._received += count
        return count

    def send(self, data: bytes) -> None:
        try:
            self._timed().sendall(data)
        except OSError as error:
            raise peer_error(error) from None

    def _timed(self) -> socket.socket:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        self._socket.settimeout(min(left, self._limits.silence))
        return self._socket


class _Digest:
    """SHA-256 of the clear text in one direction. If there was none, HTCondor uses zeros."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        self._is_empty = True

    def update(self, data: bytes) -> None:
        self._hash.update(data)
        self._is_empty = False

    def digest(self) -> bytes:
        return bytes(self._hash.digest_size) if self._is_empty else self._hash.digest()


def peer_error(error: OSError) -> PeerError:
    if isinstance(error, TimeoutError):
        return PeerError("it did not answer in time")
    if isinstance(error, ConnectionResetError | BrokenPipeError):
        return PeerHungUp()
    return PeerGone(error.strerror or str(error))


class Channel:
    """Clear text carries only the handshake. Every failure is a `PeerError`."""

    def __init__(self, connection: socket.socket, limits: ChannelLimits) -> None:
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.local = Address(*connection.getsockname()[:2])
            self.peer = Address(*connection.getpeername()[:2])
        except OSError as error:
            connection.close()
            raise peer_error(error) from None
        self.caller = Peer()  # a server sets this once the handshake is over
        self._socket = connection
        self._wire = _Wire(connection, limits)
        self._read = io.BufferedReader(self._wire, _SENT_PACKET_BYTES).read
        self._sent_digest, self._received_digest = _Digest(), _Digest()
        self._clear_bytes = 0
        self._encryptor: Encryptor | None = None
        self._decryptor: Decryptor | None = None
        self._unread = _NO_PACKETS

    def restart_digests(self) -> None:
        """Leave out of the handshake what was said so far, to a shared port or on behalf of a CCB server."""
        self._skip_unread()
        self._sent_digest, self._received_digest = _Digest(), _Digest()

    def fileno(self) -> int:
        return self._socket.fileno()

    def encrypt(self, key: bytes) -> None:
        self._skip_unread()
        sent, received = self._sent_digest.digest(), self._received_digest.digest()
        self._encryptor, self._decryptor = Encryptor(key, sent + received), Decryptor(key, received + sent)

    def message(self) -> MessageWriter:
        return MessageWriter(sized=self._encryptor is not None)

    def send(self, *messages: MessageWriter) -> None:
        packets = []
        for data in map(bytes, messages):
            for start in range(0, len(data), _SENT_PACKET_BYTES):
                end = start + _SENT_PACKET_BYTES
                packets.append(self._framed(data[start:end], last=end >= len(data)))
            if len(packets) >= _PACKETS_AT_ONCE:
                self._wire.send(b"".join(packets))
                packets.clear()
        self._wire.send(b"".join(packets))

    def receive(self) -> MessageReader:
        self._skip_unread()
        last, first = self._packet()
        self._unread = _NO_PACKETS if last else self._later_packets()
        return MessageReader(first, self._unread, sized=self._decryptor is not None)

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _framed(self, body: bytes, *, last: bool) -> bytes:
        if self._encryptor:
            header = _HEADER.pack(last, len(body) + self._encryptor.overhead)
            return header + self._encryptor.seal(header, body)
        packet = _HEADER.pack(last, len(body)) + body
        self._sent_digest.update(packet)
        return packet

    def _skip_unread(self) -> None:
        for _ in self._unread:
            pass

    def _later_packets(self) -> Iterator[bytes]:
        last = False
        while not last:
            last, body = self._packet()
            yield body

    def _packet(self) -> tuple[bool, bytes]:
        header = self._read(_HEADER.size)
        if len(header) < _HEADER.size:
            raise PeerHungUp
        last, size = _HEADER.unpack(header)
        if last > 1 or size > _MAX_PACKET_BYTES:
            raise PeerError("it does not speak HTCondor's protocol")
        body = self._read(size)
        if len(body) < size:
            raise PeerHungUp
        if self._decryptor:
            return bool(last), self._decryptor.open(header, body)
        self._clear_bytes += len(header) + size
        if self._clear_bytes > _MAX_CLEAR_BYTES:
            raise PeerError("its handshake is too long")
        self._received_digest.update(header + body)
        return bool(last), body
