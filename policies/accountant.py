"""The knobs about the accountant log and the ads that we publish in a real HTCondor pool."""

import attrs

from policies.config import Config
from policies.knob_types import BOOLEAN, NAMES, TEXT, integer
from policies.knobs import knob, read_fields


@attrs.frozen(kw_only=True)
class AccountantKnobs:
    accountant_database_file: str = knob(
        TEXT,
        "$(SPOOL)/Accountantnew.log",
        "The accountant log, which is imported and kept current.",
        implied=True,
    )
    negotiator_write_accountant_log: bool = knob(
        BOOLEAN, "true", "Whether to keep that log current, so that another negotiator can go on from it."
    )
    negotiator_advertise_accounting: bool = knob(
        BOOLEAN, "true", "Whether Accounting ads are sent to the collector.", implied=True
    )
    negotiation_cycle_stats_length: int = knob(
        integer(0, 100), "3", "How many cycles the Negotiator ad describes.", implied=True
    )
    negotiator_attrs: tuple[str, ...] = knob(NAMES, "", "Macros to publish in the Negotiator ad.")
    negotiator_exprs: tuple[str, ...] = knob(NAMES, "", "The older name of `NEGOTIATOR_ATTRS`.")

    @classmethod
    def read(cls, config: Config) -> "AccountantKnobs":
        return cls(**read_fields(cls, config))
