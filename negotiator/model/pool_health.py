"""How the daemons of a real pool have answered, and what became of the matches that were sent to them."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from attrs import field, frozen

from negotiator.model.agreement import ShadowTotals
from negotiator.model.jobs import JobKey


class PeerKind(StrEnum):
    COLLECTOR = "collector"
    SCHEDD = "schedd"


@frozen
class PeerState:
    """A collector or a schedd. Times are Unix times, and None if it has never happened."""

    kind: PeerKind
    name: str
    is_up: bool  # whether the last exchange with it succeeded
    last_success_at: float | None = None
    last_error_at: float | None = None
    last_error: str | None = None  # a clause, such as "it did not answer in time"


class MatchOutcome(StrEnum):
    SENT = "sent"  # nothing more is known yet
    STARTED = "started"  # a slot's ad has shown the job
    UNDELIVERED = "undelivered"  # the schedd could not be reached
    DECLINED_BY_SCHEDD = "declined-by-schedd"  # the startd never saw the claim id
    DECLINED_BY_STARTD = "declined-by-startd"  # the startd saw it, and the job is idle again
    UNSEEN = "unseen"  # the startd saw it; no slot showed the job, and its schedd has not offered it again


@frozen
class MatchFate:
    """What became of a job's last match."""

    outcome: MatchOutcome
    slot: str
    sent_at: int
    failures: int = 0  # how many of the job's matches in a row were undelivered or declined
    before: MatchOutcome | None = None  # what became of the match before this one


@frozen
class PoolHealth:
    """The state of a real pool's daemons, and of the matches sent. It is empty for the embedded pool."""

    peers: Sequence[PeerState] = ()
    fates: Mapping[JobKey, MatchFate] = field(factory=dict)  # of the last hour's matches
    full_reads: int = 0  # how often the kept slot ads have been compared with all of the collector's
    stale_slots: int = 0  # how many kept ads those comparisons have found wrong
    shadow: ShadowTotals | None = None  # None unless the daemon is a shadow
