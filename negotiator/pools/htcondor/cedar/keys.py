"""Session keys, and the AES-256-GCM stream that uses them."""

import base64
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from negotiator.pools.htcondor.cedar.errors import PeerError

_IV_BYTES = 16
_TAG_BYTES = 16
_COUNTER_LIMIT = 2**32


def derive(secret: bytes, purpose: bytes, salt: bytes = b"htcondor") -> bytes:
    return HKDF(SHA256(), 32, salt, purpose).derive(secret)


def session_key(secret: bytes) -> bytes:
    return derive(secret, b"keygen")


class KeyExchange:
    """One side of an ECDH exchange on P-256."""

    def __init__(self) -> None:
        self._private = ec.generate_private_key(ec.SECP256R1())

    @property
    def public(self) -> str:
        point = self._private.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return base64.b64encode(point).decode()

    def key(self, theirs: str) -> bytes:
        try:
            point = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), base64.b64decode(theirs))
        except ValueError:
            raise PeerError("it offers no usable key exchange, and we never talk in clear text") from None
        return session_key(self._private.exchange(ec.ECDH(), point))


class _Direction:
    """The cipher state of one direction. The first packet carries the IV, and authenticates the clear-text
    handshake.
    """

    def __init__(self, key: bytes, digests: bytes) -> None:
        self._cipher = AESGCM(key)
        self._digests = digests
        self._count = 0

    def _start(self, iv: bytes) -> None:
        self._iv_head, self._iv_tail = int.from_bytes(iv[:4]), iv[4:]

    def _next_nonce(self) -> bytes:
        if self._count == _COUNTER_LIMIT:
            raise PeerError("the connection has used up its nonces")
        head = (self._iv_head + self._count) % _COUNTER_LIMIT
        self._count += 1
        return head.to_bytes(4) + self._iv_tail


class Encryptor(_Direction):
    @property
    def overhead(self) -> int:
        """The bytes that encryption will add to the next packet."""
        return _TAG_BYTES + (0 if self._count else _IV_BYTES)

    def seal(self, header: bytes, body: bytes) -> bytes:
        iv = b""
        if not self._count:
            iv, header = secrets.token_bytes(_IV_BYTES), self._digests + header
            self._start(iv)
        return iv + self._cipher.encrypt(self._next_nonce(), body, header)


class Decryptor(_Direction):
    def open(self, header: bytes, body: bytes) -> bytes:
        try:
            if not self._count:
                self._start(body[:_IV_BYTES])
                header, body = self._digests + header, body[_IV_BYTES:]
            return self._cipher.decrypt(self._next_nonce(), body, header)
        except (InvalidTag, ValueError):
            raise PeerError("a packet failed its integrity check") from None
