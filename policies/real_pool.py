"""The knobs that matter only when we negotiate for a real HTCondor pool."""

import attrs

from classads.nodes import Expr
from policies.config import Config
from policies.knob_types import BOOLEAN, EXPRESSION, TEXT, integer, optional, real
from policies.knobs import knob, read_fields

_OPTIONAL_TEXT = optional(TEXT)


def _flag(default: str, doc: str) -> bool:
    return knob(BOOLEAN, default, doc)


@attrs.frozen(kw_only=True)
class PoolKnobs:
    negotiator_name: str = knob(
        TEXT,
        "$(FULL_HOSTNAME)",
        "The `Name` of the Negotiator ad. A bare name gets `@` and the host.",
        implied=True,
    )
    negotiator_allow_others: bool = knob(
        BOOLEAN, "false", "Whether to negotiate although another negotiator is alive."
    )
    negotiator_command_port: int = knob(
        integer(0, 65535), "0", "A TCP port of our own to advertise; with 0, the shared port or any."
    )
    negotiator_timeout: float = knob(real(0.1), "30", "Seconds for which a peer may stay silent.")
    negotiator_max_time_per_schedd: float = knob(
        real(0.1), "120", "Seconds that one exchange with a schedd or collector may take."
    )
    negotiator_update_interval: float = knob(
        real(1), "300", "Most seconds between updates of the Negotiator and Accounting ads."
    )
    negotiator_full_read_interval: float = knob(
        real(),
        "1800",
        "Seconds between reads of all slot ads, which check those that are kept between cycles.",
    )
    remove_significant_attributes: str | None = knob(
        _OPTIONAL_TEXT, "", "Job attributes that schedds are never told to form autoclusters by."
    )

    negotiator_fence_all: bool = knob(
        BOOLEAN, "false", "Whether every match is good for one job only, not just those of gangs' submitters."
    )
    gang_repair_time: float = knob(
        real(),
        "60",
        "Seconds for which a gang with no TerminationDelay may run below its minimum before it is vacated.",
    )

    @classmethod
    def read(cls, config: Config) -> "PoolKnobs":
        return cls(**read_fields(cls, config))


@attrs.frozen(kw_only=True)
class SecurityKnobs:
    """The settings that depend on an authorization level, such as `ALLOW_READ`, are read by their names."""

    trust_domain: str = knob(TEXT, "$(UID_DOMAIN)", "The issuer of this pool's tokens.", implied=True)
    sec_token_directory: str = knob(TEXT, "~/.condor/tokens.d", "This user's tokens.", implied=True)
    sec_token_system_directory: str = knob(
        TEXT, "/etc/condor/tokens.d", "The daemons' tokens. The default follows `ETC`.", implied=True
    )
    sec_password_directory: str = knob(
        TEXT, "/etc/condor/passwords.d", "The keys that sign tokens. The default follows `ETC`.", implied=True
    )
    sec_password_file: str | None = knob(
        _OPTIONAL_TEXT, "$(SEC_PASSWORD_DIRECTORY)/POOL", "The pool password."
    )
    sec_token_pool_signing_key_file: str | None = knob(
        _OPTIONAL_TEXT, "$(SEC_PASSWORD_FILE)", "The signing key `POOL`.", implied=True
    )
    sec_token_pool_signing_key_is_password: bool = _flag("false", "Whether that key ends at its first NUL.")
    sec_token_max_age: int | None = knob(
        optional(integer(-1)), "", "Tokens issued more seconds ago are refused; 0 and -1 set no limit."
    )
    sec_token_revocation_expr: Expr | None = knob(
        optional(EXPRESSION), "", "Tokens are refused unless this is false for their claims."
    )
    sec_token_blacklist_expr: Expr | None = knob(optional(EXPRESSION), "", "The older name of that knob.")
    fs_local_dir: str = knob(TEXT, "/tmp", "Where FS authentication takes place.", implied=True)
    fs_root_to_condor: bool = _flag("true", "Whether FS takes root for the user that HTCondor runs as.")
    sec_fs_enforce_channel_binding: bool | None = knob(
        optional(BOOLEAN), "", "Whether an FS challenge must name its server. If empty, from version 24 on."
    )
    certificate_mapfile: str | None = knob(_OPTIONAL_TEXT, "", "Maps authenticated names to users.")
    certificate_mapfile_assume_hash_keys: bool = _flag(
        "false", "Whether only its keys between slashes are regular expressions."
    )
    auth_ssl_require_client_certificate: bool = _flag(
        "false", "Whether an SSL client must show a certificate."
    )
    auth_ssl_require_client_mapping: bool = _flag(
        "false", "Whether that certificate must be in the map file."
    )
    auth_ssl_client_use_default_cas: bool = _flag(
        "true", "Whether the system's authorities vouch for servers."
    )
    auth_ssl_server_use_default_cas: bool = _flag(
        "true", "Whether the system's authorities vouch for clients."
    )
    ssl_skip_host_check: bool = _flag("false", "Whether a server's certificate may bear any host name.")
    use_pool_username_equivalent: bool = _flag(
        "true", "Whether lists take `condor@` and `condor_pool@` as one."
    )
    legacy_allow_semantics: bool = _flag("false", "Whether unset `DAEMON` settings are taken from `WRITE`.")
    sec_use_family_session: bool = _flag(
        "true", "Whether the daemons of one `condor_master` trust each other."
    )
    sec_enable_match_password_authentication: bool = _flag(
        "true", "Whether we use the sessions that schedds hand to the collector."
    )
    sec_enable_remote_administration: bool = _flag(
        "true", "Whether the collector's administrators are ours too."
    )

    @classmethod
    def read(cls, config: Config) -> "SecurityKnobs":
        return cls(**read_fields(cls, config))


@attrs.frozen(kw_only=True)
class NetworkKnobs:
    collector_port: int = knob(
        integer(0, 65535), "9618", "The port of a collector that is named without one."
    )
    collector_host_for_negotiator: str | None = knob(
        _OPTIONAL_TEXT, "$(FULL_HOSTNAME)", "The collector to ask first, if the pool has several."
    )
    collector_address_file: str = knob(
        TEXT, "$(LOG)/.collector_address", "Where a collector that is named with port 0 writes its address."
    )
    use_shared_port: bool = _flag("true", "Whether to listen behind `condor_shared_port`, if it runs here.")
    shared_port_daemon_ad_file: str = knob(TEXT, "$(LOCK)/shared_port_ad", "Where it writes its address.")
    daemon_socket_dir: str = knob(TEXT, "auto", "Where it looks for daemons that the master did not start.")
    bind_all_interfaces: bool = _flag("true", "If false, our connections come from `NETWORK_INTERFACE`.")
    prefer_ipv4: bool = knob(BOOLEAN, "true", "Whether IPv4 is tried before IPv6.")
    prefer_outbound_ipv4: bool = knob(BOOLEAN, "$(PREFER_IPV4)", "The same, for our connections alone.")
    private_network_name: str | None = knob(
        _OPTIONAL_TEXT, "$(FULL_HOSTNAME)", "Daemons with the same name are called directly, without CCB."
    )
    private_network_interface: str | None = knob(_OPTIONAL_TEXT, "", "Our address on that network.")
    tcp_forwarding_host: str | None = knob(_OPTIONAL_TEXT, "", "A machine that forwards its ports to ours.")
    host_alias: str | None = knob(_OPTIONAL_TEXT, "$(FULL_HOSTNAME)", "The name that our certificate bears.")
    negotiator_address_file: str | None = knob(_OPTIONAL_TEXT, "", "A file to write our address in.")
    not_responding_timeout: int = knob(
        integer(1), "3600", "Seconds without a keep-alive after which `condor_master` restarts a daemon."
    )
    negotiator_not_responding_timeout: int = knob(
        integer(1), "$(NOT_RESPONDING_TIMEOUT)", "The same, for this daemon.", implied=True
    )

    @classmethod
    def read(cls, config: Config) -> "NetworkKnobs":
        return cls(**read_fields(cls, config))
