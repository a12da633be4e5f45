"""Reads the pool's security settings. One that we cannot honour raises `InputError`, with its name."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from attrs import evolve

from classads.errors import InputError
from negotiator.pools.htcondor.cedar.access import Authorization, Level
from negotiator.pools.htcondor.cedar.access_entries import has_netgroups
from negotiator.pools.htcondor.cedar.admission import LevelPolicy, SecurityPolicy
from negotiator.pools.htcondor.cedar.client import ClientPolicy
from negotiator.pools.htcondor.cedar.errors import MethodFailed
from negotiator.pools.htcondor.cedar.handshake import (
    SESSION_SECONDS,
    Credentials,
    Method,
    Requirement,
    SslFiles,
    SslSettings,
    methods_in,
    words,
)
from negotiator.pools.htcondor.cedar.methods import tls
from negotiator.pools.htcondor.cedar.secret_files import as_root, read_secret
from negotiator.pools.htcondor.cedar.tokens import Keyring
from negotiator.pools.htcondor.master import condor_user, inheritance
from policies.config import Config
from policies.knob_types import BOOLEAN, integer
from policies.knobs import Knob
from policies.map_file import MapFile
from policies.policy import Policy
from policies.real_pool import SecurityKnobs

_OUR_METHODS = "FS, IDTOKENS, PASSWORD or SSL"
_DEFAULT_METHODS = re.compile(r"\$\(SEC_DEFAULT_AUTHENTICATION_METHODS\)", re.IGNORECASE)
_PACKAGED_PATHS = {"ETC": "/etc/condor", "LOCK": "/var/lock/condor"}
_SERVED: tuple[Level, ...] = tuple(level for level in Level if level is not Level.CLIENT)
_NOT_AS_CLIENT = {
    "BOOTSTRAP_SSL_SERVER_TRUST": "a server is never trusted on first use; list it in known_hosts",
    "AUTH_SSL_USE_CLIENT_PROXY_ENV_VAR": "proxy certificates are not supported",
}
_NOT_AS_SERVER = {
    "AUTH_SSL_ALLOW_CLIENT_PROXY": "proxy certificates are not supported",
    "SEC_ACCEPT_CAPABILITY_TOKENS": "capability tokens are not supported",
    "FS_ALLOW_UNSAFE": "FS accepts only a directory as proof",
}


def refusal(config: Config, name: str, cause: str, fix: str) -> InputError:
    """The error for a setting that we cannot honour, with the place where it is written."""
    definition = config.definition(name)
    message = f"{name} cannot be honoured: {cause}"
    return definition.location.error(message, fix) if definition else InputError(message, fix=fix)


def with_packaged_paths(config: Config) -> Config:
    """Without HTCondor's whole configuration, look for keys and sockets where its packages put them."""
    unset = {name: path for name, path in _PACKAGED_PATHS.items() if not config.is_set(name)}
    return config if config.is_set("LOCAL_DIR") else config.overridden(unset)


class SecuritySettings:
    def __init__(self, policy: Policy) -> None:
        self._config = with_packaged_paths(policy.config)
        self._policy = policy
        self.knobs = SecurityKnobs.read(self._config)

    def credentials(self) -> Credentials:
        """For calling others. The map file is read only if a list asks who the server is."""
        user = condor_user(self._policy)
        name = user.name if user else "condor"
        names = {user.uid: name} if user else {}
        is_choosy = self._list("ALLOW", Level.CLIENT) != ["*"] or self._list("DENY", Level.CLIENT)
        return Credentials(
            self._level(Level.CLIENT).methods,
            self._keyring(),
            Path(self.knobs.fs_local_dir),
            self.knobs.sec_fs_enforce_channel_binding,
            names | ({0: name} if self.knobs.fs_root_to_condor else {}),
            self._ssl(),
            self._policy.uid_domain,
            self._config.lookup("SEC_CLAIMTOBE_USER") or name,
            self._map_file() if is_choosy else None,
            user.uid if user else None,
        )

    def client_policy(self) -> ClientPolicy:
        """Claim ids go to a server that we have not authenticated with only if the pool asks for no more."""
        client = self._level(Level.CLIENT)
        if Method.SSL in client.methods:
            self._refuse_if_true(_NOT_AS_CLIENT)
        for_reading = max(client.authentication, Requirement.PREFERRED)
        return ClientPolicy(
            max(for_reading, self._requirement("AUTHENTICATION", Level.NEGOTIATOR)),
            for_reading,
            self._authorization(Level.CLIENT),
            self.knobs.sec_enable_match_password_authentication,
            inheritance().family_session if self.knobs.sec_use_family_session else None,
            client.session_seconds,
        )

    def server_policy(self) -> SecurityPolicy:
        """For our command port."""
        self._refuse_if_true(_NOT_AS_SERVER)
        self._refuse_stored_settings()
        levels = {level: self._level(level) for level in _SERVED}
        credentials = evolve(self.credentials(), map_file=self._map_file())
        methods = {method for level in levels.values() for method in level.methods}
        if Method.CLAIMTOBE in methods and not self._is_true("SEC_CLAIMTOBE_INCLUDE_DOMAIN", "true"):
            raise self._refusal(
                "SEC_CLAIMTOBE_INCLUDE_DOMAIN", "a claimed name always has a domain", "unset it"
            )
        if Method.SSL in methods and tls.readable_certificates(credentials.ssl.server):
            try:
                tls.context_for(credentials.ssl, is_server=True)
            except MethodFailed as error:
                raise self._refusal("AUTH_SSL_SERVER_CERTFILE", str(error), "check those files") from None
        return SecurityPolicy(credentials, self._authorization(*_SERVED), levels)

    def warnings(self) -> Iterator[str]:
        """What may keep out a caller whom the administrator expects to get in."""
        for name in dict.fromkeys(self._name("SEC_{}_AUTHENTICATION_METHODS", level) for level in Level):
            definition = self._config.definition(name) if self._config.is_set(name) else None
            added = self._config.expand(_DEFAULT_METHODS.sub("", definition.text)) if definition else ""
            if lacking := [word for word in words(added) if not methods_in(word)]:
                yield f"{name} lists {', '.join(lacking)}, which we lack: peers must use another method"
        for path in dict.fromkeys(self._keyring().key_files().values()):
            try:
                read_secret(path)
            except FileNotFoundError:
                pass
            except OSError as error:
                yield f"The key {path} is not used: {error.strerror}"

    def _level(self, level: Level) -> LevelPolicy:
        wanted = self._requirement("AUTHENTICATION", level)
        protection = [self._requirement(feature, level) for feature in ("ENCRYPTION", "INTEGRITY")]
        for feature in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY", "NEGOTIATION"):
            if self._requirement(feature, level) is Requirement.NEVER:
                name = self._name(f"SEC_{{}}_{feature}", level)
                raise self._refusal(
                    name, "it rules out encryption, and we always encrypt", "set it to OPTIONAL"
                )
        ciphers = self._name("SEC_{}_CRYPTO_METHODS", level)
        if "AES" not in words((self._config.lookup(ciphers) or "AES").upper()):
            raise self._refusal(ciphers, "the only cipher that we have is AES", "add AES")
        name = self._name("SEC_{}_AUTHENTICATION_METHODS", level)
        named = self._config.lookup(name) or "FS, IDTOKENS, SSL"
        if not (methods := methods_in(named)):
            cause = f"it allows only the authentication methods {named}, which are not supported"
            raise self._refusal(name, cause, f"add {_OUR_METHODS}")
        return LevelPolicy(
            methods,
            Requirement.OPTIONAL if level is Level.ALLOW else wanted,
            max(wanted, *protection),
            self._seconds(level, "SEC_{}_SESSION_DURATION", "SEC_NEGOTIATOR_{}_SESSION_DURATION"),
            self._seconds(level, "SEC_{}_SESSION_LEASE"),
        )

    def _requirement(self, feature: str, level: Level) -> Requirement:
        name = self._name(f"SEC_{{}}_{feature}", level)
        requirement = Requirement.parse(text := self._config.lookup(name) or "OPTIONAL")
        if requirement is None:
            raise self._refusal(
                name, f"{text} has no meaning", "write REQUIRED, PREFERRED, OPTIONAL or NEVER"
            )
        return requirement

    def _seconds(self, level: Level, *patterns: str) -> int:
        names = [self._name(pattern, level) for pattern in patterns]
        name = next(filter(self._config.lookup, names), names[0])
        return Knob(name, integer(), str(SESSION_SECONDS), "").read(self._config)

    def _authorization(self, *levels: Level) -> Authorization:
        allow, deny = ({level: self._list(kind, level) for level in levels} for kind in ("ALLOW", "DENY"))
        domain = (self._config.lookup("DEFAULT_DOMAIN_NAME") or "") if self._is_true("NO_DNS") else None
        alike = self.knobs.use_pool_username_equivalent
        return Authorization(allow, deny, pool_users_alike=alike, no_dns_domain=domain)

    def _list(self, kind: str, level: Level) -> list[str]:
        name = self._name(f"{kind}_{{}}", level, suffixes=("_NEGOTIATOR", ""))
        entries = words(self._config.lookup(name))
        if any(entry.startswith("+") for entry in entries) and not has_netgroups():
            raise self._refusal(name, "this system has no netgroups", "list the members")
        return entries

    def _name(self, pattern: str, level: Level, suffixes: tuple[str, ...] = ("",)) -> str:
        """The knob that decides for a level: its own if that is set, else one that it falls back on."""
        levels: list[str] = [level]
        if level.startswith("ADVERTISE_"):
            levels.append(Level.DAEMON)
        if levels[-1] == Level.DAEMON and self.knobs.legacy_allow_semantics:
            levels.append(Level.WRITE)
        names = [pattern.format(each) + suffix for each in (*levels, "DEFAULT") for suffix in suffixes]
        return next(filter(self._config.lookup, names), names[-1])

    def _keyring(self) -> Keyring:
        knobs, max_age = self.knobs, self.knobs.sec_token_max_age
        tokens = (knobs.sec_token_directory, knobs.sec_token_system_directory)
        return Keyring(
            next(iter(words(knobs.trust_domain)), ""),
            tuple(Path(os.path.expanduser(directory)) for directory in tokens),
            Path(knobs.sec_password_directory),
            _path(knobs.sec_token_pool_signing_key_file),
            knobs.sec_token_revocation_expr or knobs.sec_token_blacklist_expr,
            max_age if max_age and max_age > 0 else None,
            _path(knobs.sec_password_file),
            knobs.sec_token_pool_signing_key_is_password,
        )

    def _ssl(self) -> SslSettings:
        lookup, knobs = self._config.lookup, self.knobs

        def files(side: str, trusts_system: bool) -> SslFiles:
            authorities, certificates, keys = (
                tuple(filter(None, map(str.strip, (lookup(f"AUTH_SSL_{side}_{kind}") or "").split(","))))
                for kind in ("CAFILE", "CERTFILE", "KEYFILE")
            )
            pairs = tuple(zip(certificates, keys, strict=False))
            return SslFiles(authorities, lookup(f"AUTH_SSL_{side}_CADIR"), trusts_system, pairs)

        return SslSettings(
            files("CLIENT", knobs.auth_ssl_client_use_default_cas),
            files("SERVER", knobs.auth_ssl_server_use_default_cas),
            lookup("AUTH_SSL_CIPHERLIST"),
            not knobs.ssl_skip_host_check,
            _path(lookup("SEC_KNOWN_HOSTS") or lookup("SEC_SYSTEM_KNOWN_HOSTS")),
            knobs.auth_ssl_require_client_certificate,
            knobs.auth_ssl_require_client_mapping,
        )

    def _map_file(self) -> MapFile | None:
        if not (path := self.knobs.certificate_mapfile):
            return None
        try:
            with as_root():
                return MapFile(literal_keys=self.knobs.certificate_mapfile_assume_hash_keys).read(path)
        except InputError as error:
            error.cause = f"CERTIFICATE_MAPFILE cannot be honoured: {error.cause}"
            raise

    def _refuse_if_true(self, causes: dict[str, str]) -> None:
        for name in filter(self._is_true, causes):
            raise self._refusal(name, causes[name], f"set NEGOTIATOR.{name} = false")

    def _refuse_stored_settings(self) -> None:
        """What `condor_config_val -set` has stored may close a door, and we do not read it."""
        lookup = self._config.lookup
        stored = lookup("NEGOTIATOR_CONFIG") or f"{lookup('PERSISTENT_CONFIG_DIR')}/.config.NEGOTIATOR"
        with as_root():
            if self._is_true("ENABLE_PERSISTENT_CONFIG") and os.path.exists(stored):
                cause, fix = (
                    f"{stored} is not read",
                    "move its settings into the configuration, and delete it",
                )
                raise self._refusal("ENABLE_PERSISTENT_CONFIG", cause, fix)

    def _is_true(self, name: str, default: str = "false") -> bool:
        return Knob(name, BOOLEAN, default, "").read(self._config)

    def _refusal(self, name: str, cause: str, fix: str) -> InputError:
        return refusal(self._config, name, cause, fix)


def _path(text: str | None) -> Path | None:
    return Path(text) if text else None
