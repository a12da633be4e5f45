"""Talking to a schedd: queries for jobs, and rounds of NEGOTIATE."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from attrs import field, frozen

from classads.ad import ClassAd
from classads.nodes import Expr
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.channel import Channel
from negotiator.pools.htcondor.cedar.client import Session
from negotiator.pools.htcondor.cedar.errors import PeerError, PeerGone, printable
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.settings import PoolSettings

DEDICATED = "DedicatedScheduler@"
MAX_JOBS = 5_000_000


@frozen(cache_hash=True)
class SubmitterAd:
    """A Submitter ad: one account at one schedd."""

    name: str
    schedd: str
    address: str
    tag: str
    capability: str = field(default="", repr=False, eq=False)

    ATTRIBUTES = ("Name", "ScheddName", "ScheddIpAddr", "SubmitterTag", "Capability")

    @classmethod
    def from_wire(cls, ad: WireAd) -> "SubmitterAd":
        fields = ad.fields()
        return cls(*(fields.get(name.lower(), "") for name in cls.ATTRIBUTES))


class ScheddMatch(NamedTuple):
    """A match, as a schedd takes it."""

    claim_ids: str
    slot: WireAd
    additions: Mapping[str, object]

    def __repr__(self) -> str:
        return "<permission>"


class Rejection(NamedTuple):
    job: ClassAd
    reason: str

    def __str__(self) -> str:
        cluster, proc, autocluster = (
            self.job.integer(n, -1) for n in ("ClusterId", "ProcId", "AutoClusterId")
        )
        return f"{printable(self.reason, 500).replace('|', '/')} |{autocluster}|{cluster}.{proc}|"


class Schedd:
    def __init__(self, address: str, site: PoolSettings, significant: Sequence[str] = ()) -> None:
        self._address = Address.parse(address)
        self._site = site
        self._significant = ",".join(significant)

    def jobs(
        self, constraint: Expr, names: Collection[str], read: Callable[[WireAd], ClassAd]
    ) -> list[ClassAd]:
        """Takes READ only. No names stands for all."""
        query = {"Requirements": constraint, "Projection": "\n".join(names), "SendServerTime": False}
        connector, limits = self._site.connector, self._site.limits
        with connector.open(self._address, Command.QUERY_JOB_ADS, limits, may_be_anonymous=True) as channel:
            channel.send(channel.message().ad(query))
            jobs: list[ClassAd] = []
            while (ad := read(channel.receive().ad())).integer("Owner") != 0:
                jobs.append(_within_limit(ad, len(jobs)))
        if ad.integer("ErrorCode"):
            raise PeerError(f"it refused the query: {printable(ad.string('ErrorString', ''))}")
        return jobs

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

    def answer(self, answers: Mapping[SubmitterAd, Sequence[ScheddMatch | Rejection]]) -> None:
        """The schedd acknowledges nothing."""
        channel = None
        try:
            for submitter, items in answers.items():
                channel = self._begin_round(channel, submitter)
                messages = []
                for item in items:
                    message = channel.message()
                    if isinstance(item, ScheddMatch):
                        message.integer(Command.PERMISSION_AND_AD).string(item.claim_ids)
                        messages.append(message.ad(item.additions, over=item.slot))
                    else:
                        messages.append(message.integer(Command.REJECTED_WITH_REASON).string(str(item)))
                channel.send(*messages, channel.message().integer(Command.END_NEGOTIATE))
        finally:
            if channel:
                channel.close()

    def _begin_round(self, channel: Channel | None, submitter: SubmitterAd) -> Channel:
        header: dict[str, object] = {
            "Owner": submitter.name,
            "SubmitterTag": submitter.tag,
            "AutoClusterAttrs": self._significant,
            "NegotiatorName": self._site.knobs.negotiator_name,
        }
        if constraint := self._site.policy.negotiator_job_constraint:
            header["NegotiatorJobConstraint"] = constraint
        if channel:
            channel.send(channel.message().integer(Command.NEGOTIATE).ad(header))
            return channel
        session = Session.granted_by(submitter.capability)
        channel = self._site.connector.open(
            self._address, Command.NEGOTIATE, self._site.limits, session=session
        )
        channel.send(channel.message().ad(header))
        return channel


def _request_list(channel: Channel, read: Callable[[WireAd], ClassAd]) -> list[ClassAd]:
    channel.send(channel.message().integer(Command.SEND_RESOURCE_REQUEST_LIST).integer(MAX_JOBS + 1))
    requests: list[ClassAd] = []
    while (kind := (reply := channel.receive()).integer()) == Command.JOB_INFO:
        requests.append(_within_limit(read(reply.ad()), len(requests)))
    if kind != Command.NO_MORE_JOBS:
        raise PeerError("it sent a garbled list of requests")
    if requests:  # else the schedd has ended the round itself
        channel.send(channel.message().integer(Command.END_NEGOTIATE))
    return requests


def _within_limit(ad: ClassAd, earlier: int) -> ClassAd:
    if earlier >= MAX_JOBS:
        raise PeerError(f"it sent more than {MAX_JOBS:,} jobs")
    return ad
