"""An answer to "why?". Its fields are those of `why --json`."""

from attrs import field, frozen

from negotiator.model.events import Evicted


@frozen
class Step:
    """One rule of the funnel. `alone` is how many slots a clause of the job accepts on its own."""

    rule: str
    removed: int
    left: int
    alone: int | None = None


@frozen
class Holder:
    submitter: str
    jobs: int


@frozen
class Rival:
    submitter: str
    jobs: int
    why: str


@frozen
class Explanation:
    """`reason` and `detail` are the plan's own."""

    kind: str  # "job", "gang" or "slot"
    name: str
    state: str
    summary: str
    reason: str | None = None
    detail: str | None = None
    notes: tuple[str, ...] = ()
    funnel: tuple[Step, ...] = ()
    conflicts: tuple[tuple[str, ...], ...] = ()
    fixes: tuple[str, ...] = ()
    holders: tuple[Holder, ...] = ()
    ahead: tuple[Rival, ...] = ()
    evictions: tuple[Evicted, ...] = ()
    requirements: str | None = None
    attributes: dict[str, str] = field(factory=dict)  # those of the job that its Requirements read
