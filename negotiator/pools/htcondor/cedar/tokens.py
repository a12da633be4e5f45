"""The tokens that we hold, the signing keys with which we make and check others, and the pool password."""

import base64
import hmac
import json
import math
import re
import secrets
import time
from collections.abc import Collection, Iterator, Mapping
from itertools import cycle
from pathlib import Path

from attrs import field, frozen

from classads.ad import ClassAd
from classads.nodes import Expr
from negotiator.pools.htcondor.cedar.errors import MethodFailed
from negotiator.pools.htcondor.cedar.keys import derive
from negotiator.pools.htcondor.cedar.secret_files import files_in, read_secret

POOL_KEY = "POOL"
KEY_HOLDER = "condor@password"  # as HTCondor's daemons call themselves, so a site's lists already allow it

_TOKEN = re.compile(r"([\w-]+\.[\w-]+)\.([\w-]+)", re.ASCII)
_KEY_FILE_MASK = b"\xde\xad\xbe\xef"
_OWN_TOKEN_SECONDS = 60
_SCOPE_PREFIX = "condor:/"
_DIGESTS = {"HS256": "sha256", "HS384": "sha384", "HS512": "sha512"}
_CLAIM_TYPES = {
    **dict.fromkeys(("iss", "sub", "jti", "scope", "project"), (str,)),
    **dict.fromkeys(("iat", "exp"), (int, float)),
    "cap": (bool,),
}


@frozen
class Token:
    text: str = field(repr=False)  # `header.payload`
    signature: bytes = field(repr=False)
    key_name: str
    algorithm: str
    claims: Mapping[str, str | int | float] = field(repr=False)

    @property
    def subject(self) -> str:
        return str(self.claims.get("sub", ""))

    @property
    def expires_at(self) -> float:
        return float(self.claims.get("exp", math.inf))

    @property
    def levels(self) -> frozenset[str] | None:
        """The authorization levels that it is limited to, if it is."""
        scopes = str(self.claims.get("scope", "")).replace(",", " ").split()
        ours = (scope.removeprefix(_SCOPE_PREFIX) for scope in scopes if scope.startswith(_SCOPE_PREFIX))
        return frozenset(map(str.upper, ours)) or None


@frozen
class Keyring:
    """Files are read when they are needed, so a new token or key needs no reconfig."""

    trust_domain: str = ""
    token_directories: tuple[Path, ...] = ()
    key_directory: Path | None = None
    pool_key_file: Path | None = None
    revoked_if: Expr | None = None
    max_age: int | None = None  # seconds
    password_file: Path | None = None
    pool_key_is_password: bool = False  # whether the key POOL ends at its first NUL

    def token_for(self, issuer: str, key_names: Collection[str]) -> Token:
        """A token that this server can check: one on file, or else one that we sign, as daemons do."""
        unusable: list[str] = []
        for token in self._tokens_on_file(unusable):
            is_current = token.claims.get("iss") == issuer and token.expires_at > time.time()
            if is_current and (not key_names or token.key_name in key_names):
                return token
        for name in key_names if issuer == self.trust_domain else ():
            if own := self._own_token(name):
                return own
        raise MethodFailed("; ".join([f"we hold no IDTOKEN issued by {issuer}", *unusable]))

    def checked(self, text: str) -> Token:
        """The token that `header.payload` stands for. Raises `MethodFailed` unless it is ours and good."""
        token = self._signed(text)
        if token is None:
            raise MethodFailed("its token is garbled, or not signed with a key that we hold")
        if fault := self._fault_of(token):
            raise MethodFailed(f"its token {fault}")
        return token

    def key_names(self) -> list[str]:
        return sorted(name for name in self.key_files() if self._key(name))

    def key_files(self) -> dict[str, Path]:
        """By key name. A name comes from a peer, so it is looked for here and never joined to a path."""
        paths = {path.name: path for path in files_in(self.key_directory)}
        return paths | ({POOL_KEY: self.pool_key_file} if self.pool_key_file else {})

    def password(self) -> bytes:
        """The secret of the PASSWORD method."""
        if self.password_file is None:
            raise MethodFailed("SEC_PASSWORD_FILE is not set")
        try:
            password = _unmasked(read_secret(self.password_file), is_text=True)
        except OSError as error:
            raise MethodFailed(_unusable(error)) from None
        if not password:
            raise MethodFailed(f"{self.password_file} is empty")
        return password * 2

    def _fault_of(self, token: Token) -> str | None:
        claims, now = token.claims, time.time()
        if claims.get("iss") != self.trust_domain:
            return "is another pool's"
        if claims.get("cap") or not token.subject:
            return "is a capability, which is not supported"
        if not claims.get("jti"):
            return "has no id"
        if token.expires_at < int(now):
            return "has expired"
        if self.max_age is not None and "iat" in claims and int(now - float(claims["iat"])) > self.max_age:
            return "is older than SEC_TOKEN_MAX_AGE"
        return "is revoked by SEC_TOKEN_REVOCATION_EXPR" if self._is_revoked(token) else None

    def _is_revoked(self, token: Token) -> bool:
        """Only false or zero leaves a token good: undefined and error revoke it."""
        if self.revoked_if is None:
            return False
        from classads.scalar import evaluate

        verdict = evaluate(self.revoked_if, ClassAd(token.claims))
        return not isinstance(verdict, int | float) or verdict != 0

    def _tokens_on_file(self, unusable: list[str]) -> Iterator[Token]:
        for path in (path for directory in self.token_directories for path in files_in(directory)):
            try:
                lines = read_secret(path).decode("utf-8-sig", "replace").splitlines()
            except OSError as error:
                unusable.append(_unusable(error))
                continue
            for found in filter(None, (_TOKEN.fullmatch(line.strip()) for line in lines)):
                if (token := _parsed(found[1], found[2])) and token.subject:
                    yield token

    def _own_token(self, key_name: str) -> Token | None:
        now = int(time.time())
        claims = {"iss": self.trust_domain, "sub": KEY_HOLDER, "iat": now}
        claims |= {"exp": now + _OWN_TOKEN_SECONDS, "jti": secrets.token_hex(16)}
        parts = ({"alg": "HS256", "kid": key_name}, claims)
        return self._signed(".".join(_encoded(json.dumps(part).encode()) for part in parts))

    def _signed(self, text: str) -> Token | None:
        token = _parsed(text, "")
        if not token or token.algorithm not in _DIGESTS or not (key := self._key(token.key_name)):
            return None
        signature = hmac.digest(derive(key, b"master jwt"), text.encode(), _DIGESTS[token.algorithm])
        return Token(text, signature, token.key_name, token.algorithm, token.claims)

    def _key(self, name: str) -> bytes:
        """Empty if we lack it."""
        try:
            masked = read_secret(self.key_files()[name])
        except (KeyError, OSError):
            return b""
        return _unmasked(masked, self.pool_key_is_password) * 2 if name == POOL_KEY else _unmasked(masked)


def _unusable(error: OSError) -> str:
    return f"{error.filename} cannot be used: {error.strerror}"


def _unmasked(masked: bytes, is_text: bool = False) -> bytes:
    """The contents of a key file. Text ends at the first NUL, before or after unmasking."""
    masked = masked.partition(b"\0")[0] if is_text else masked
    key = bytes(byte ^ mask for byte, mask in zip(masked, cycle(_KEY_FILE_MASK)))
    return key.partition(b"\0")[0] if is_text else key


def _parsed(text: str, signature: str) -> Token | None:
    try:
        header, payload = (json.loads(_decoded(part)) for part in text.split("."))
        if not text.isascii() or not all(map(_is_sound, payload.items())):
            return None
        claims = {name: value for name, value in payload.items() if isinstance(value, str | int | float)}
        return Token(text, _decoded(signature), str(header["kid"]), str(header["alg"]), claims)
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        return None


def _is_sound(claim: tuple[str, object]) -> bool:
    name, value = claim
    is_in_range = not isinstance(value, int | float) or abs(value) < 2**63
    return bool(name) and is_in_range and type(value) in _CLAIM_TYPES.get(name, (type(value),))


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _decoded(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")
