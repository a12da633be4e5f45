"""Keys, tokens and certificates for the tests of access, made without any of the product's code."""

import base64
import datetime
import hmac
import json
import time
from itertools import cycle

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.x509.oid import NameOID

KEYS = {"POOL": b"the pool password", "SECOND": b"a second key", "LOOSE": b"a key that all can read"}


def write_secret(path, data, mode=0o600):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    path.chmod(mode)


def masked(key):
    """A key as HTCondor stores it."""
    return bytes(a ^ b for a, b in zip(key, cycle(b"\xde\xad\xbe\xef")))


def write_keys(directory):
    for name, key in KEYS.items():
        write_secret(directory / name, masked(key), 0o644 if name == "LOOSE" else 0o600)


def token(kid="POOL", alg="HS256", key=None, age=1000, life=None, **claims):
    """A token of ann's, unless the claims say otherwise. A claim of None is left out."""
    issued = int(time.time()) - age
    claims = {"iss": "example.org", "sub": "ann@example.org", "jti": "7", "iat": issued, **claims}
    claims["exp"] = life and issued + life
    parts = ({"alg": alg, "kid": kid}, {name: value for name, value in claims.items() if value is not None})
    text = b".".join(_encoded(json.dumps(part).encode()) for part in parts)
    secret = key or KEYS[kid] * (2 if kid == "POOL" else 1)
    signing_key = HKDF(hashes.SHA256(), 32, b"htcondor", b"master jwt").derive(secret)
    return text + b"." + _encoded(hmac.digest(signing_key, text, f"sha{alg[2:]}")) + b"\n"


def _encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def write_certificate(stem, name, authority=None, **more):
    """Write `stem.crt` and `stem.key`. Without an authority it is one. Returns it for use as such."""
    key = ec.generate_private_key(ec.SECP256R1())
    fields = {**more, "COMMON_NAME": name}
    subject = x509.Name([x509.NameAttribute(getattr(NameOID, field), fields[field]) for field in fields])
    issuer, signer = authority or (subject, key)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - day)
        .not_valid_after(now + day)
        .add_extension(x509.BasicConstraints(ca=not authority, path_length=None), critical=True)
        .sign(signer, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    write_secret(stem.with_suffix(".crt"), certificate.public_bytes(pem), 0o644)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_secret(stem.with_suffix(".key"), private)
    return subject, key
