"""The answer of `why`. The fields are those of `why --json`."""

from attrs import field, frozen

from negotiator.model.events import Evicted


@frozen
class FunnelStep:
    """How many slots one rule removes. For a clause of the job, `alone` is how many it accepts by itself."""

    rule: str
    removed: int
    left: int
    alone: int | None = None


@frozen
class Holder:
    """A submitter whose jobs occupy slots that suit the waiting job."""

    submitter: str
    jobs: int


@frozen
class Rival:
    """A submitter's jobs that would be served before the waiting job, and why."""

    submitter: str
    jobs: int
    why: str


@frozen
class Explanation:
    """All that `why` says of one job, gang or slot.

    `state`, `holders` and `evictions` are facts. The fields that begin with `would` are the next cycle's.
    """

    kind: str  # "job", "gang" or "slot"
    name: str
    state: str
    summary: str
    reason: str | None = None
    detail: str | None = None
    notes: tuple[str, ...] = ()
    funnel: tuple[FunnelStep, ...] = ()
    conflicts: tuple[tuple[str, ...], ...] = ()
    fixes: tuple[str, ...] = ()
    holders: tuple[Holder, ...] = ()
    ahead: tuple[Rival, ...] = ()
    evictions: tuple[Evicted, ...] = ()
    requirements: str | None = None
    attributes: dict[str, str] = field(factory=dict)  # the job's attributes that its Requirements read
    would_match: str | None = None  # a slot
    would_evict: tuple[Evicted, ...] = ()
    matches_at: int | None = None  # when a start delay ends, or a time window opens
