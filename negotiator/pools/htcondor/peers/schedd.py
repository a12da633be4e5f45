"""Talking to a schedd: queries for jobs, and rounds of NEGOTIATE."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from attrs import field, frozen

from classads.ad import ClassAd
from classads.nodes import Expr
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.cedar.channel import Channel
from negotiator.pools.htcondor.cedar.client import Session
from negotiator.pools.htcondor.cedar.errors import PeerError, PeerGone, printable
from negotiator.pools.htcondor.cedar.messages import MessageWriter, WireAd
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.settings import PoolSettings

MAX_JOBS = 5_000_000
_MANY_ANSWERS = 4
_REMOVE, _DENIED = 3, "result_total_5"  # the number of an action, and the count of one of its results

_T = TypeVar("_T")


@frozen(cache_hash=True)
class SubmitterAd:
    """A Submitter ad: one account at one schedd."""

    name: str
    schedd: str
    address: str
    tag: str  # empty in the schedd's own pool; else the pool that it flocks to
    capability: str = field(default="", repr=False, eq=False)
    idle_jobs: int = field(default=0, eq=False)
    idle_weight: float = field(default=0.0, eq=False)
    jobs: int = field(default=0, eq=False)  # in any state
    is_skipped: bool = field(default=False, eq=False)

    DEDICATED = "DedicatedScheduler@"
    _TEXTS = ("Name", "ScheddName", "ScheddIpAddr", "SubmitterTag", "Capability")
    _COUNTS = ("IdleJobs", "RunningJobs", "HeldJobs")
    ATTRIBUTES = (*_TEXTS, *_COUNTS, "WeightedIdleJobs", "SkipMatchmaking")

    @classmethod
    def from_wire(cls, wire: WireAd, decoder: AdDecoder) -> "SubmitterAd":
        fields, ad = wire.fields(), decoder.read(wire)
        name, schedd, address, tag, capability = (fields.get(name.lower(), "") for name in cls._TEXTS)
        idle, *others = (min(max(0, ad.integer(name, 0)), MAX_JOBS * 1000) for name in cls._COUNTS)
        weight = ad.number("WeightedIdleJobs", idle)
        weight = weight if 0 <= weight < math.inf else idle
        skipped = ad.flag("SkipMatchmaking")
        return cls(name, schedd, address, tag, capability, idle, weight, idle + sum(others), skipped)

    @property
    def wants_matches(self) -> bool:
        """A schedd stops flocking to a pool by telling it of no idle jobs."""
        return self.idle_jobs > 0 and not self.is_skipped

    @property
    def is_dedicated(self) -> bool:
        return self.name.startswith(self.DEDICATED)

    @property
    def label(self) -> str:
        """Tells its schedd from any other, and from an earlier run of the same."""
        return f"the schedd {self.schedd} at {self.address}"


class ScheddMatch(NamedTuple):
    """A match, as a schedd takes it."""

    claim_ids: str
    slot: WireAd
    additions: Mapping[str, object]

    def __repr__(self) -> str:
        return "<match>"  # it holds claim ids


class Rejection(NamedTuple):
    """Why a job got no match, for `condor_q -better-analyze`."""

    job: str
    autocluster: int
    reason: str

    def __str__(self) -> str:
        return f"{printable(self.reason, 500).replace('|', '/')} |{self.autocluster}|{self.job}|"


class Schedd:
    """A client of one schedd.

    `significant` names the job attributes by which the schedd must tell requests apart. `capability` comes
    from one of its Submitter ads, and lets a negotiator in whatever `ALLOW_READ` says.
    """

    def __init__(
        self, address: str, site: PoolSettings, significant: Sequence[str] = (), capability: str = ""
    ) -> None:
        self._session = Session.granted_by(capability)
        self.address = Address.parse(address)
        self._site = site
        self._significant = ",".join(significant)

    def jobs(
        self, constraint: Expr, names: Collection[str], read: Callable[[WireAd], ClassAd], **options: object
    ) -> list[ClassAd]:
        """Query the jobs, which needs only READ access. If `names` is empty, all attributes are read."""
        return self._query(constraint, read, Projection="\n".join(names), SendServerTime=False, **options)

    def groups(self, constraint: Expr, keys: Collection[str], read: Callable[[WireAd], _T]) -> list[_T]:
        """One ad for each set of jobs that agree on `keys`, with their `JobIds`. Nothing of it is kept."""
        options = {"ProjectionIsGroupBy": True, "MaxReturnedJobIds": 2**31 - 1}
        return self._query(constraint, read, Projection=" ".join(sorted(keys)), **options)

    def autoclusters(self, constraint: Expr, read: Callable[[WireAd], _T], most: int = -1) -> list[_T]:
        """The significant attributes of each autocluster. The schedd looks at no job to answer."""
        return self._query(constraint, read, QueryDefaultAutocluster=True, LimitResults=most)

    def _query(self, constraint: Expr, read: Callable[[WireAd], _T], **query: object) -> list[_T]:
        connector, limits = self._site.connector, self._site.limits
        with connector.open(
            self.address, Command.QUERY_JOB_ADS, limits, session=self._session, may_be_anonymous=True
        ) as channel:
            channel.send(channel.message().ad({"Requirements": constraint, **query}))
            found: list[_T] = []
            while not (ad := channel.receive().ad()).has_line("Owner = 0"):
                found.append(_within_limit(read(ad), len(found)))
        if (last := ad.fields()).get("errorcode", "0") != "0":
            raise PeerError(f"it refused the query: {printable(last.get('errorstring', ''))}")
        return found

    def remove(self, constraint: Expr, why: str) -> None:
        """Remove jobs as `condor_rm` does. That takes WRITE, as one of the `QUEUE_SUPER_USERS`."""
        order = {"JobAction": _REMOVE, "ActionConstraint": constraint, "RemoveReason": printable(why, 500)}
        with self._site.connector.open(self.address, Command.ACT_ON_JOBS, self._site.limits) as channel:
            channel.send(channel.message().ad(order))
            totals = channel.receive().ad().fields()
            if totals.get("actionresult") == "1":
                channel.send(channel.message().integer(1))  # it commits only when we confirm
                channel.receive()
        if totals.get(_DENIED, "0") != "0":
            raise PeerError("permission denied: we are not one of its QUEUE_SUPER_USERS")

    def requests(
        self, submitters: Sequence[SubmitterAd], read: Callable[[WireAd], ClassAd]
    ) -> dict[SubmitterAd, list[ClassAd]]:
        """What the schedd is willing to take matches for. It hangs up on a submitter unknown to it."""
        requests = {}
        channel = None
        try:
            for submitter in submitters:
                channel = self._begin_round(channel, submitter)
                try:
                    requests[submitter] = _request_list(channel, read)
                except PeerGone:
                    channel.close()
                    channel = None
        finally:
            if channel:
                channel.close()
        return requests

    def answer(self, answers: Mapping[SubmitterAd, Iterable[ScheddMatch | Rejection]]) -> None:
        """The schedd acknowledges nothing."""
        channel = None
        try:
            for submitter, items in answers.items():
                channel = self._begin_round(channel, submitter)
                messages = [_written(item, channel.message()) for item in items]
                if len(messages) >= _MANY_ANSWERS and not submitter.is_dedicated:
                    if _take_one_request(channel):
                        messages.insert(-1, _asking_for(0, channel))
                    else:
                        channel = self._begin_round(channel, submitter)
                channel.send(*messages, channel.message().integer(Command.END_NEGOTIATE))
        finally:
            if channel:
                channel.close()

    def _begin_round(self, channel: Channel | None, submitter: SubmitterAd) -> Channel:
        header: dict[str, object] = {
            "Owner": submitter.name,
            "SubmitterTag": submitter.tag,
            "AutoClusterAttrs": self._significant,
            "NegotiatorName": self._site.negotiator_name,
        }
        if constraint := self._site.policy.negotiator_job_constraint:
            header["NegotiatorJobConstraint"] = constraint
        if channel:
            channel.send(channel.message().integer(Command.NEGOTIATE).ad(header))
            return channel
        session = Session.granted_by(submitter.capability)
        channel = self._site.connector.open(
            self.address, Command.NEGOTIATE, self._site.limits, session=session
        )
        channel.send(channel.message().ad(header))
        return channel


def _written(item: ScheddMatch | Rejection, message: MessageWriter) -> MessageWriter:
    if isinstance(item, Rejection):
        return message.integer(Command.REJECTED_WITH_REASON).string(str(item))
    return (
        message.integer(Command.PERMISSION_AND_AD).string(item.claim_ids).ad(item.additions, over=item.slot)
    )


def _asking_for(requests: int, channel: Channel) -> MessageWriter:
    return channel.message().integer(Command.SEND_RESOURCE_REQUEST_LIST).integer(requests)


def _take_one_request(channel: Channel) -> bool:
    """Return False if the schedd has none, and so has ended the round.

    After each answer a schedd searches for its next unmatched job, past all those matched, unless it has sent
    requests in this round. Asking for none turns the search on again, so that with the last answer it learns
    whether any job is left to flock with.
    """
    channel.send(_asking_for(1, channel))
    return channel.receive().integer() == Command.JOB_INFO


def _request_list(channel: Channel, read: Callable[[WireAd], ClassAd]) -> list[ClassAd]:
    channel.send(_asking_for(MAX_JOBS + 1, channel))
    requests: list[ClassAd] = []
    while (kind := (reply := channel.receive()).integer()) == Command.JOB_INFO:
        requests.append(_within_limit(read(reply.ad()), len(requests)))
    if kind != Command.NO_MORE_JOBS:
        raise PeerError("it sent a garbled list of requests")
    if requests:  # else the schedd has ended the round itself
        channel.send(channel.message().integer(Command.END_NEGOTIATE))
    return requests


def _within_limit(ad: _T, earlier: int) -> _T:
    if earlier >= MAX_JOBS:
        raise PeerError(f"it sent more than {MAX_JOBS:,} jobs")
    return ad
