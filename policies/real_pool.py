"""The knobs that matter only when we negotiate for a real HTCondor pool."""

import attrs

from classads.nodes import Expr
from policies.config import Config
from policies.knob_types import BOOLEAN, EXPRESSION, TEXT, integer, optional, real
from policies.knobs import knob, read_fields

_OPTIONAL_TEXT = optional(TEXT)


@attrs.frozen(kw_only=True)
class PoolKnobs:
    negotiator_name: str = knob(TEXT, "$(FULL_HOSTNAME)", "The `Name` of the Negotiator ad.", implied=True)
    negotiator_allow_others: bool = knob(
        BOOLEAN, "false", "Whether to negotiate although another negotiator is alive."
    )
    negotiator_command_port: int = knob(
        integer(0, 65535), "0", "The TCP port that HTCondor's tools and schedds call; 0 is any."
    )
    negotiator_timeout: float = knob(real(0.1), "30", "Seconds for which a peer may stay silent.")
    negotiator_max_time_per_schedd: float = knob(
        real(0.1), "120", "Seconds that one exchange with a schedd or collector may take."
    )
    negotiator_update_interval: float = knob(
        real(1), "300", "Most seconds between updates of the Negotiator and Accounting ads."
    )
    negotiator_match_exprs: str | None = knob(
        _OPTIONAL_TEXT, "", "Macros that go with each match, as `NegotiatorMatchExpr<name>`."
    )
    remove_significant_attributes: str | None = knob(
        _OPTIONAL_TEXT, "", "Job attributes that schedds are never told to form autoclusters by."
    )

    negotiator_fence_all: bool = knob(
        BOOLEAN, "false", "Whether every match is good for one job only, not just those of gangs' submitters."
    )
    gang_repair_time: float = knob(
        real(), "60", "Seconds for which a gang may run below its minimum before its members are vacated."
    )

    trust_domain: str = knob(TEXT, "$(UID_DOMAIN)", "The issuer of this pool's tokens.", implied=True)
    sec_token_directory: str = knob(TEXT, "~/.condor/tokens.d", "This user's tokens.", implied=True)
    sec_token_system_directory: str = knob(TEXT, "/etc/condor/tokens.d", "The daemons' tokens.", implied=True)
    sec_password_directory: str = knob(
        TEXT, "/etc/condor/passwords.d", "The keys that sign tokens.", implied=True
    )
    sec_token_pool_signing_key_file: str | None = knob(
        _OPTIONAL_TEXT,
        "$(SEC_PASSWORD_FILE)",
        "The key `POOL`, if it is not in that directory.",
        implied=True,
    )
    sec_token_revocation_expr: Expr | None = knob(
        optional(EXPRESSION), "", "Tokens for whose claims this is true are refused."
    )
    fs_local_dir: str = knob(TEXT, "/tmp", "Where FS authentication takes place.", implied=True)

    @classmethod
    def read(cls, config: Config) -> "PoolKnobs":
        return cls(**read_fields(cls, config))
