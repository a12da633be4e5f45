"""How the daemons of a real pool have been answering us."""

from enum import StrEnum

from attrs import frozen


class PeerKind(StrEnum):
    COLLECTOR = "collector"
    SCHEDD = "schedd"


@frozen
class PeerHealth:
    """A collector or schedd. `failure` is None if our last exchange with it worked."""

    kind: PeerKind
    name: str
    failure: str | None = None
    last_success_at: int | None = None
