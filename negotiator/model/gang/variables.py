"""The names by which a negotiator passes information to a gang's member in an HTCondor pool.

The `GANG_*` variables travel as attributes of the member's match, which `$$()` can read. The end of the gang
travels as the reason for a rejection.
"""

import re

MATCH_PREFIX = "NegotiatorMatchExpr"  # a schedd keeps a match's attributes only if they start with this
ALL_VARIABLES = "GANG_ENVIRONMENT"
HAS_GANG_MATCH = "HasGangMatch"
"""A member may require this, so that its schedd starts it only on a match that has the variables."""
GANG_MATCH_TEST = f"{MATCH_PREFIX}GANG_NAME =!= undefined"
GANG_IS_OVER = "The gang is over"
"""How a member's `LastRejMatchReason` tells it to remove itself, where we may not remove it."""
GANG_OVER_TEST = f'regexp("{GANG_IS_OVER}:", LastRejMatchReason ?: "")'
MASTER_ROLE, MASTER_PORT = "MasterRole", "MasterPort"


def hosts_variable(role: str) -> str:
    return "GANG_HOSTS_" + re.sub("[^A-Z0-9]", "_", role.upper())


def macro(variable: str) -> str:
    """Return the text that stands for a variable in a member's arguments, environment or file names."""
    return f"$$({MATCH_PREFIX}{variable})"
