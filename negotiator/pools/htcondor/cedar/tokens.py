"""The tokens that we hold, and the signing keys with which we make and check others."""

import base64
import hmac
import json
import re
import secrets
import time
from collections.abc import Collection, Iterator, Mapping
from itertools import cycle
from pathlib import Path

from attrs import field, frozen

from classads.ad import ClassAd
from classads.nodes import Expr
from classads.values import is_true
from negotiator.pools.htcondor.cedar.keys import derive

POOL_KEY = "POOL"

_TOKEN = re.compile(r"([\w-]+\.[\w-]+)\.([\w-]+)", re.ASCII)
_KEY_FILE_MASK = b"\xde\xad\xbe\xef"
_MAX_FILE_BYTES = 2**20
_OWN_TOKEN_SECONDS = 60
_KEY_HOLDER = "condor@password"  # as HTCondor's daemons call themselves, so a site's lists already allow it
_SCOPE_PREFIX = "condor:/"


@frozen
class Token:
    text: str = field(repr=False)  # `header.payload`
    signature: bytes = field(repr=False)
    key_name: str
    claims: Mapping[str, str | int | float] = field(repr=False)

    @property
    def subject(self) -> str:
        return str(self.claims.get("sub", ""))

    @property
    def expires_at(self) -> float:
        expiry = self.claims.get("exp", float("inf"))
        return 0 if isinstance(expiry, str) else expiry

    @property
    def levels(self) -> frozenset[str] | None:
        """The authorization levels that it is limited to, if it is."""
        if "scope" not in self.claims:
            return None
        scopes = str(self.claims["scope"]).split()
        return frozenset(s.removeprefix(_SCOPE_PREFIX) for s in scopes if s.startswith(_SCOPE_PREFIX))

    def is_good_for(self, issuer: str) -> bool:
        return self.claims.get("iss") == issuer and bool(self.subject) and self.expires_at > time.time()


@frozen
class Keyring:
    """Files are read when they are needed, so a new token or key needs no reconfig."""

    trust_domain: str = ""
    token_directories: tuple[Path, ...] = ()
    key_directory: Path | None = None
    pool_key_file: Path | None = None
    revoked_if: Expr | None = None

    def token_for(self, issuer: str, key_names: Collection[str]) -> Token | None:
        """A token that this server can check: one on file, or else one that we sign, as daemons do."""
        for token in self._tokens_on_file():
            if token.is_good_for(issuer) and (not key_names or token.key_name in key_names):
                return token
        own = (self._own_token(name) for name in key_names if issuer == self.trust_domain)
        return next(filter(None, own), None)

    def honoured(self, text: str) -> Token | None:
        """The token that `header.payload` stands for, if it is ours and still good."""
        token = self._signed(text)
        return token if token and token.is_good_for(self.trust_domain) and not self._revoked(token) else None

    def key_names(self) -> list[str]:
        names = {POOL_KEY, *(path.name for path in _files_in(self.key_directory))}
        return sorted(name for name in names if self._key(name))

    def _tokens_on_file(self) -> Iterator[Token]:
        for directory in self.token_directories:
            for path in _files_in(directory):
                for line in _contents(path).decode("utf-8-sig", "replace").splitlines():
                    found = _TOKEN.fullmatch(line.strip())
                    if found and (token := _parsed(found[1], found[2])):
                        yield token

    def _own_token(self, key_name: str) -> Token | None:
        now = int(time.time())
        claims = {"iss": self.trust_domain, "sub": _KEY_HOLDER, "iat": now}
        claims |= {"exp": now + _OWN_TOKEN_SECONDS, "jti": secrets.token_hex(16)}
        parts = ({"alg": "HS256", "kid": key_name}, claims)
        return self._signed(".".join(_encoded(json.dumps(part).encode()) for part in parts))

    def _signed(self, text: str) -> Token | None:
        unsigned = _parsed(text, "")
        key = self._key(unsigned.key_name) if unsigned else None
        if not unsigned or not key:
            return None
        signature = hmac.digest(derive(key, b"master jwt"), text.encode(), "sha256")
        return Token(text, signature, unsigned.key_name, unsigned.claims)

    def _key(self, name: str) -> bytes:
        """Empty if we lack it. The name comes from a peer, so it is looked for, never joined to a path."""
        paths = {path.name: path for path in _files_in(self.key_directory)}
        if self.pool_key_file:
            paths[POOL_KEY] = self.pool_key_file
        masked = _contents(paths[name]) if name in paths else b""
        key = bytes(byte ^ mask for byte, mask in zip(masked, cycle(_KEY_FILE_MASK)))
        return key * 2 if name == POOL_KEY else key

    def _revoked(self, token: Token) -> bool:
        if self.revoked_if is None:
            return False
        from classads.scalar import evaluate

        claims = ClassAd({**token.claims, "kid": token.key_name})
        return is_true(evaluate(self.revoked_if, claims))


def _parsed(text: str, signature: str) -> Token | None:
    try:
        header, payload = (json.loads(_decoded(part)) for part in text.split("."))
        claims = {name: value for name, value in payload.items() if isinstance(value, str | int | float)}
        return Token(text, _decoded(signature), str(header.get("kid", POOL_KEY)), claims)
    except (ValueError, AttributeError, RecursionError):
        return None


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _decoded(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def _files_in(directory: Path | None) -> list[Path]:
    try:
        paths = sorted(directory.iterdir()) if directory else []
        return [path for path in paths if not path.name.startswith(".") and path.is_file()]
    except OSError:
        return []


def _contents(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_MAX_FILE_BYTES)
    except OSError:
        return b""
