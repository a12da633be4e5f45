"""A generated matrix of security settings and callers. `answers.txt` holds what condor_negotiator said."""

import random
from pathlib import Path
from typing import NamedTuple

from tests.pools.htcondor.access.credentials import masked, token, write_certificate, write_keys, write_secret

ANSWERS = Path(__file__).with_name("answers.txt")
LEVELS = ["READ", "WRITE", "NEGOTIATOR", "ADMINISTRATOR", "CONFIG", "DAEMON"]
LEVELS += ["ADVERTISE_STARTD", "ADVERTISE_SCHEDD", "ADVERTISE_MASTER"]
QUESTIONS = {
    **dict(zip(LEVELS, [60020, 60021, 60022, 60023, 60025, 60026, 60027, 60028, 60029], strict=True))
}
QUESTIONS |= {"ALLOW": 60011, "RESCHEDULE": 421}

# What every setting is read on top of.
BASE = """
ETC = {files}
UID_DOMAIN = Example.org
TRUST_DOMAIN = example.org
NETWORK_INTERFACE = 127.0.0.1
ENABLE_IPV6 = false
HOST_ALIAS = localhost
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS, PASSWORD, SSL, FS, CLAIMTOBE, ANONYMOUS
AUTH_SSL_SERVER_CAFILE = $(ETC)/authority.crt
AUTH_SSL_SERVER_CERTFILE = $(ETC)/server.crt
AUTH_SSL_SERVER_KEYFILE = $(ETC)/server.key
AUTH_SSL_SERVER_USE_DEFAULT_CAS = false
"""
_MAP = r"""
SSL "^/O=Lab/CN=(.*)$" \1
SSL /^\/emailAddress=(.*)\/OU=a\\\/b\/CN=Z.*/ \1
SSL ^/emailAddress=(.*)/OU=a./b/CN=Z.xC3 \1
FS ^alice$ ann@Mapped.org
CLAIMTOBE (.*)@ \1@claimed.org
ANONYMOUS . nobody
"""

_TOKENS = {
    "ann": {},
    "ANN": {"sub": "ANN@Example.ORG"},
    "bob": {"sub": "bob@lab.example.org", "jti": "leaked", "life": 100000},
    "condor": {"sub": "condor@example.org", "age": 0, "life": 10000},
    "condor_pool": {"sub": "condor_pool@example.org"},
    "no-domain": {"sub": "ann"},
    "two-ats": {"sub": "ann@Lab@Example.org"},
    "reader": {"scope": "condor:/READ"},
    "advertiser": {"scope": "condor:/ADVERTISE_SCHEDD condor:/ADVERTISE_MASTER"},
    "administrator": {"scope": "condor:/administrator"},
    "daemon": {"scope": "condor:/DAEMON,condor:/CONFIG"},
    "unknown-scope": {"scope": "condor:/NONSENSE"},
    "foreign-scope": {"scope": "storage.read:/"},
    "listed-scope": {"scope": ["condor:/READ"]},
    "expired": {"life": 10},
    "undated": {"iat": None},
    "no-id": {"jti": None},
    "no-subject": {"sub": None},
    "capability": {"cap": True},
    "no-capability": {"cap": False},
    "second-key": {"kid": "SECOND"},
    "loose-key": {"kid": "LOOSE"},
    "wrong-key": {"key": b"a guess"},
    "sha512": {"alg": "HS512"},
}


class Caller(NamedTuple):
    methods: str
    authentication: str = "REQUIRED"
    token: str = "none"
    password: str = "none"
    certificate: str = "none"
    user: str = "root"

    def knobs(self, files):
        return {
            "UID_DOMAIN": "example.org",
            "SEC_CLIENT_AUTHENTICATION": self.authentication,
            "SEC_CLIENT_AUTHENTICATION_METHODS": self.methods,
            "SEC_CLIENT_ENCRYPTION": "OPTIONAL",
            "SEC_CLIENT_INTEGRITY": "OPTIONAL",
            "SEC_TOKEN_DIRECTORY": files / f"token-{self.token}",
            "SEC_TOKEN_SYSTEM_DIRECTORY": files / "none",
            "SEC_PASSWORD_DIRECTORY": files / "none",
            "SEC_PASSWORD_FILE": files / self.password,
            "SEC_CLAIMTOBE_USER": "ann",
            "SEC_SYSTEM_KNOWN_HOSTS": "/dev/null",
            "AUTH_SSL_CLIENT_CAFILE": files / "authority.crt",
            "AUTH_SSL_CLIENT_CERTFILE": files / f"{self.certificate}.crt",
            "AUTH_SSL_CLIENT_KEYFILE": files / f"{self.certificate}.key",
            "AUTH_SSL_CLIENT_USE_DEFAULT_CAS": "false",
        }


_BY_TOKEN = {f"token:{name}": Caller("IDTOKENS", token=name) for name in _TOKENS}
_BY_SSL = {
    f"ssl:{name}": Caller("SSL", certificate=name) for name in ("ann", "odd", "other", "forged", "none")
}
_OTHERS = {
    "password": Caller("PASSWORD", password="passwords.d/POOL"),
    "password:wrong": Caller("PASSWORD", password="wrong"),
    "fs:root": Caller("FS"),
    "fs:alice": Caller("FS", user="alice"),
    "claim": Caller("CLAIMTOBE"),
    "anonymous": Caller("ANONYMOUS"),
    "second-try": Caller("IDTOKENS,PASSWORD", token="wrong-key", password="passwords.d/POOL"),
}
_HESITANT = {
    f"{wish.lower()}:{name}": Caller("IDTOKENS", wish, name)
    for wish in ("NEVER", "OPTIONAL", "PREFERRED")
    for name in ("ann", "wrong-key")
}
CALLERS = _BY_TOKEN | _BY_SSL | _OTHERS | _HESITANT

_USERS = [
    "*",
    "ann@*",
    "ANN@EXAMPLE.ORG",
    "*@example.org",
    "*@*.example.org",
    "a*n@example.org",
    "*nn*",
    "*@*",
]
_USERS += [
    "condor@*",
    "condor_pool@*",
    "condor@password",
    "an?@example.org",
    "ann",
    "unauthenticated@*",
    "a*@*.org",
]
_HOSTS = [
    "127.0.0.1",
    "127.*",
    "127.0",
    "127.0.0.0/8",
    "127.0.0.0/255.0.0.0",
    "127.0.0.0/0.255.255.255",
    "10.*",
]
_HOSTS += [
    "localhost",
    "LOCAL*",
    "*host",
    "*.1",
    "$(IP_ADDRESS)",
    "127.0.0.2",
    "12*",
    "::1",
    "+nobody",
    "127.*.1",
]
_OPEN = "ALLOW_DEFAULT = *"


def write_files(files):
    """Everything that the settings and callers name."""
    write_keys(files / "passwords.d")
    write_secret(files / "wrong", masked(b"a guess"))
    for name, claims in _TOKENS.items():
        write_secret(files / f"token-{name}" / "token", token(**claims))
    authority = write_certificate(files / "authority", "authority")
    write_certificate(files / "server", "localhost", authority)
    write_certificate(files / "ann", "ann", authority, ORGANIZATION_NAME="Lab")
    write_certificate(files / "odd", "Zé", authority, EMAIL_ADDRESS="z@x.org", ORGANIZATIONAL_UNIT_NAME="a/b")
    write_certificate(files / "other", "other", authority)
    write_certificate(files / "forged", "ann", write_certificate(files / "x", "x"), ORGANIZATION_NAME="Lab")
    (files / "map").write_text(_MAP)


def rows():
    """Yield each setting, as lines of configuration, with the names of the callers that try it."""
    yield from _rows_of_methods()
    yield [_OPEN], list(CALLERS)
    yield [], ["token:ann", "fs:root", "never:ann"]
    yield from _rows_of_tokens()
    yield from _rows_of_entries()
    rng = random.Random(14)
    for _ in range(80):
        yield _random_lists(rng), rng.sample([*list(_BY_TOKEN)[:11], "password", "optional:ann"], 2)
    for _ in range(40):
        yield _random_wishes(rng), [*rng.sample(list(_HESITANT)[1:], 2), rng.choice([*_OTHERS, "ssl:ann"])]


def _rows_of_tokens():
    callers = ["token:ann", "token:bob", "token:condor", "token:undated"]
    for age in ("1", "900", "5000", "0", "-1"):
        yield [_OPEN, f"SEC_TOKEN_MAX_AGE = {age}"], callers[:2] + callers[3:]
    for test in ('jti == "leaked"', "exp - iat > 86400", 'kid == "SECOND"', "false", "0", "1", '"no"', "0.0"):
        yield [_OPEN, f"SEC_TOKEN_REVOCATION_EXPR = {test}"], callers
    yield [_OPEN, 'SEC_TOKEN_BLACKLIST_EXPR = sub == "ann@example.org"'], callers
    yield [_OPEN, "SEC_TOKEN_BLACKLIST_EXPR = true", "SEC_TOKEN_REVOCATION_EXPR = false"], callers
    yield (
        [_OPEN, "SEC_TOKEN_POOL_SIGNING_KEY_FILE = $(ETC)/wrong"],
        ["token:ann", "token:second-key", "password"],
    )
    yield [_OPEN, "SEC_PASSWORD_FILE = $(ETC)/passwords.d/LOOSE"], ["token:ann", "password"]


def _rows_of_methods():
    mapped, callers = [_OPEN, "CERTIFICATE_MAPFILE = $(ETC)/map"], [*_BY_SSL, *_OTHERS, "token:ann"]
    yield mapped, callers
    for knob in ("REQUIRE_CLIENT_CERTIFICATE", "REQUIRE_CLIENT_MAPPING"):
        yield [*mapped, f"AUTH_SSL_{knob} = true"], list(_BY_SSL)
    yield [*mapped, "CERTIFICATE_MAPFILE_ASSUME_HASH_KEYS = true"], callers
    yield [_OPEN, "FS_ROOT_TO_CONDOR = false"], ["fs:root"]
    for alike in ("true", "false"):
        lists = ["ALLOW_DAEMON = condor@*", "ALLOW_CONFIG = *", "DENY_CONFIG = CONDOR_POOL@example.org"]
        yield (
            [*lists, f"USE_POOL_USERNAME_EQUIVALENT = {alike}"],
            ["token:condor", "token:condor_pool", "password"],
        )


def _rows_of_entries():
    """Each entry as the only one of an ALLOW_ list, and of a DENY_ list."""
    pairs = [
        "ann@*/127.0.0.1",
        "*/localhost",
        "*/*",
        "ann@*/127.0.0.0/8",
        "ann/*",
        "*@example.org/10.0.0.0/8",
    ]
    for entry in (*_USERS, *_HOSTS, *pairs):
        lists = [f"ALLOW_NEGOTIATOR = {entry}", "ALLOW_CONFIG = *", f"DENY_CONFIG = {entry}"]
        yield lists, ["token:ann", "token:bob", "token:no-domain"]


def _random_lists(rng):
    def entry():
        user, host = rng.choice(_USERS), rng.choice(_HOSTS[:-2])
        return rng.choice([user, user, host, f"{user}/{host}"])

    lines = ["LEGACY_ALLOW_SEMANTICS = true"] * (rng.random() < 0.3)
    lines += ["SEC_READ_AUTHENTICATION = OPTIONAL"] * (rng.random() < 0.5)
    for kind, count in (("ALLOW", rng.randint(1, 4)), ("DENY", rng.randint(0, 2))):
        for level in rng.sample([*LEVELS, "DEFAULT", "WRITE", "DAEMON"], count):
            name = rng.choice(["{}_{}", "{}_{}", "{}_{}_NEGOTIATOR", "NEGOTIATOR.{}_{}", "{}_{}_SCHEDD"])
            lines.append(
                f"{name.format(kind, level)} = {', '.join(entry() for _ in range(rng.randint(1, 3)))}"
            )
    return lines


def _random_wishes(rng):
    wishes = ["yes", "True", "required", "PREFERRED", "OPTIONAL", "optional"]
    methods = ["FS", "TOKEN", "idtokens", "PASSWORD", "SSL", "CLAIMTOBE", "ANONYMOUS"]
    lines = [f"ALLOW_DEFAULT = {rng.choice(['*', '*', 'localhost', '*@example.org'])}"]
    lines += ["LEGACY_ALLOW_SEMANTICS = true"] * (rng.random() < 0.3)
    for level in rng.sample([*LEVELS, "DEFAULT"], 4):
        lines.append(f"SEC_{level}_AUTHENTICATION = {rng.choice(wishes)}")
    for level in rng.sample([*LEVELS, "DEFAULT"], 3):
        lines.append(f"SEC_{level}_AUTHENTICATION_METHODS = {', '.join(rng.sample(methods, 3))}")
    return lines


def verdict(identities):
    """One caller's answers in a few words: for each identity that it got, which of `QUESTIONS` it passed."""
    masks = {
        user: "".join("x" if identities[question] == user else "." for question in QUESTIONS)
        for user in sorted(set(filter(None, identities.values())))
    }
    return " ".join(f"{mask} {user}" for user, mask in masks.items()) or "refused"


def identities_in(text):
    """The opposite of `verdict`."""
    pairs = list(zip(text.split()[::2], text.split()[1::2], strict=False))
    return {
        question: next((user for mask, user in pairs if mask[place] == "x"), None)
        for place, question in enumerate(QUESTIONS)
    }


def expected_of_us(name, stock_verdict):
    """A caller that never authenticates never encrypts either, and we refuse clear text."""
    return "refused" if CALLERS[name].authentication == "NEVER" else stock_verdict


def as_text(setting, verdicts):
    return f"[{' ; '.join(setting)}]\n" + "".join(f"{name}: {each}\n" for name, each in verdicts.items())


def recorded():
    """Yield each setting, and condor_negotiator's verdict for each caller."""
    for block in ANSWERS.read_text().split("\n\n"):
        setting, *lines = block.splitlines()
        yield setting[1:-1].split(" ; "), dict(line.split(": ", 1) for line in lines)
