"""The input of a cycle: slots, jobs, the time, and the memory of earlier cycles."""

from collections.abc import Iterable, Mapping

from attrs import evolve, field, frozen

from classads.ad import ClassAd
from negotiator.model.memory import Memory
from negotiator.model.requests import ResourceRequest, SubmitterDemand


@frozen
class Abilities:
    """What the pool behind a snapshot is able to do."""

    evict: bool = True
    hold_room: bool = True
    merge_slots: bool = True
    matches_per_slot: Mapping[str, int] = field(factory=dict)  # a slot not named has no limit


def _as_tuple(ads: Iterable[ClassAd]) -> tuple[ClassAd, ...]:
    listed = tuple(ads)
    if listed and not isinstance(listed[0], ClassAd):
        raise TypeError("a snapshot takes lists of ClassAds, such as classads.read(path) gives")
    return listed


@frozen
class Snapshot:
    """Slot ads, and job or gang ads, at one moment. Jobs that are not idle only describe claims.

    A real pool gives most of its idle jobs as `requests`, and those are not in `jobs` as well.
    """

    slots: tuple[ClassAd, ...] = field(converter=_as_tuple)
    jobs: tuple[ClassAd, ...] = field(converter=_as_tuple)
    now: int = field(converter=int)
    seed: int = field(default=0, kw_only=True)
    abilities: Abilities = field(factory=Abilities, kw_only=True)
    memory: Memory = field(factory=Memory, kw_only=True)
    requests: tuple[ResourceRequest, ...] = field(default=(), kw_only=True)
    demand: Mapping[str, SubmitterDemand] = field(factory=dict, kw_only=True)  # by submitter
    # The weight of idle slots that the simulator left out because it listed enough identical ones.
    unlisted_weight: float = field(default=0.0, kw_only=True)

    def job_by_job(self) -> "Snapshot":
        """The same snapshot with an ad for each known job of a request. It is slow on a long queue."""
        if not self.requests:
            return self
        requested = (job for request in self.requests for job in request.jobs())
        return evolve(self, jobs=(*self.jobs, *requested), requests=())
