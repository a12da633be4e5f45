"""How a member's `GANG_*` variables reach it: as attributes of its match, which `$$()` can read."""

import re

MATCH_PREFIX = "NegotiatorMatchExpr"  # a schedd keeps a match's attributes only if they start with this
ALL_VARIABLES = "GANG_ENVIRONMENT"
MASTER_ROLE, MASTER_PORT = "MasterRole", "MasterPort"


def hosts_variable(role: str) -> str:
    return "GANG_HOSTS_" + re.sub("[^A-Z0-9]", "_", role.upper())


def macro(variable: str) -> str:
    """Return the text that stands for a variable in a member's arguments, environment or file names."""
    return f"$$({MATCH_PREFIX}{variable})"
