"""Requests, in which one ad and a count stand for many idle jobs, as a schedd sends them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, overload

from attrs import field, frozen

from classads.ad import ClassAd

ID_KEYS = frozenset({"clusterid", "procid", "globaljobid"})
"""The attributes that `with_id` sets."""


class IdRange(NamedTuple):
    """The ids of `size` jobs of one cluster, from `proc` upwards."""

    cluster: int
    proc: int
    size: int = 1

    def holds(self, cluster: int, proc: int) -> bool:
        return cluster == self.cluster and 0 <= proc - self.proc < self.size


def ranges_of(ids: Iterable[tuple[int, int]]) -> tuple[IdRange, ...]:
    """The fewest ranges that hold these (cluster, proc) pairs."""
    ranges: list[IdRange] = []
    for cluster, proc in sorted(ids):
        last = ranges[-1] if ranges else None
        if last and (last.cluster, last.proc + last.size) == (cluster, proc):
            ranges[-1] = IdRange(cluster, last.proc, last.size + 1)
        else:
            ranges.append(IdRange(cluster, proc))
    return tuple(ranges)


def with_id(job: ClassAd, cluster: int, proc: int) -> ClassAd:
    """The ad of another job of the same request."""
    if (job.integer("ClusterId", 0), job.integer("ProcId", 0)) == (cluster, proc):
        return job
    changes: dict[str, object] = {"ClusterId": cluster, "ProcId": proc}
    if len(parts := job.string("GlobalJobId", "").split("#")) == 3:
        changes["GlobalJobId"] = f"{parts[0]}#{cluster}.{proc}#{parts[2]}"
    return job.updated(changes)


@frozen(eq=False)
class ResourceRequest:
    """`count` idle jobs of one schedd that agree on every attribute that a rule reads, their ids aside.

    `ids` names the first few of the jobs, or all. The others get provisional ids, such as `7.4+1` for the job
    after 7.4. `submitter` is the account to charge, if that is not the one that the ad names.
    """

    ad: ClassAd = field(repr=False)
    count: int
    ids: tuple[IdRange, ...] = field()
    submitter: str | None = None

    @ids.default
    def _id_of_the_ad(self) -> tuple[IdRange, ...]:
        return (IdRange(self.ad.integer("ClusterId", 0), self.ad.integer("ProcId", 0)),)

    def __attrs_post_init__(self) -> None:
        if not self.ids or min(each.size for each in self.ids) < 1 or self.unnamed < 0:
            raise ValueError(f"a request for {self.count} jobs needs the ids of 1 to {self.count} of them")

    @property
    def unnamed(self) -> int:
        """How many of the jobs have only a provisional id."""
        return self.count - sum(each.size for each in self.ids)

    def jobs(self) -> Iterator[ClassAd]:
        """An ad for each job whose id is known."""
        for cluster, first, size in self.ids:
            yield from (with_id(self.ad, cluster, proc) for proc in range(first, first + size))


def is_provisional(job_id: str) -> bool:
    return "+" in job_id


@frozen
class SubmitterDemand:
    """All of a submitter's idle jobs, as its Submitter ads count them. A schedd may offer fewer."""

    idle_jobs: int
    idle_weight: float


class JobIds(Sequence[str]):
    """A sequence of job ids that is built only when an id after the first is read.

    It compares equal to the tuple of the same ids.
    """

    def __init__(self, count: int, first: str, spell: Callable[[], Iterable[str]]) -> None:
        self._count, self._first, self._spell = count, first, spell

    @cached_property
    def _ids(self) -> tuple[str, ...]:
        return tuple(self._spell())

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, place: int) -> str: ...
    @overload
    def __getitem__(self, place: slice) -> tuple[str, ...]: ...
    def __getitem__(self, place: int | slice) -> str | tuple[str, ...]:
        return self._first if place == 0 else self._ids[place]

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JobIds | tuple) and len(self) == len(other) and self._ids == tuple(other)

    def __hash__(self) -> int:
        return hash(self._ids)

    def __repr__(self) -> str:
        return repr(self._ids)
