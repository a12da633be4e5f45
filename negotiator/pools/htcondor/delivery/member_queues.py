"""The gang controller's requests to the schedds: finding out how members ended, and removing members."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from classads.ad import ClassAd
from classads.errors import InputError
from classads.nodes import literal
from classads.parser import parse
from negotiator.model.gang.state import GangKey
from negotiator.model.jobs import cluster_of, job_id
from negotiator.pools.htcondor.cedar.errors import PeerError, printable
from negotiator.pools.htcondor.delivery.watched_gang import WatchedGang
from negotiator.pools.htcondor.peers.calls import PeerCalls
from negotiator.pools.htcondor.peers.history import HistoryQuery
from negotiator.pools.htcondor.peers.schedd import Schedd
from negotiator.pools.htcondor.query.pool_query import SCHEDD_PATIENCE
from negotiator.pools.htcondor.settings import PoolSettings

_OF_AN_END = (
    "ClusterId",
    "ProcId",
    "JobStatus",
    "ExitCode",
    "ExitBySignal",
    "JobSuccessExitCode",
    "OnMemberFailure",
    "EndsGang",
)
_MOST_TRIES = 5
_MOST_READ = 20_000  # of the latest jobs in a schedd's history

_log = logging.getLogger(__name__)


class MemberQueues:
    def __init__(self) -> None:
        self._reading: PeerCalls[list[ClassAd]] = PeerCalls("read the history of")
        self._removing: PeerCalls[None] = PeerCalls("remove a gang's jobs at")
        self._unanswered: dict[str, int] = {}  # how many times running each schedd's history was not read
        self._asked: set[GangKey] = set()  # the gangs whose members we last asked to have removed

    def use(self, site: PoolSettings, addresses: Mapping[str, str]) -> None:
        """Take the current settings, and each schedd's address by its name."""
        self._site, self._addresses = site, addresses

    def note_ends(self, gangs: Iterable[WatchedGang]) -> None:
        """Find out how the members that have left the queue ended.

        If a schedd does not answer, they stay `vanished`, and the next few cycles ask again.
        """
        by_schedd = _by_schedd(gang for gang in gangs if gang.vanished)
        calls = {name: partial(self._ended, name, own) for name, own in by_schedd.items()}
        histories = self._reading.run(calls, SCHEDD_PATIENCE)
        self._unanswered = {
            name: self._unanswered.get(name, 0) + 1 for name in calls.keys() - histories.keys()
        }
        for schedd, own in by_schedd.items():
            if 0 < self._unanswered.get(schedd, 0) < _MOST_TRIES:
                continue
            if self._unanswered.pop(schedd, 0):
                _log.warning(
                    "The history of %s cannot be read, so the gang members that left it count as successful",
                    printable(schedd),
                )
            ended = {job_id(job): job for job in reversed(histories.get(schedd, ()))}
            for gang in own:
                for name in gang.vanished:
                    with suppress(InputError):  # it had a role that the gang no longer has
                        gang.note_end(name, ended.get(name))

    def remove_unwanted(self, gangs: Iterable[WatchedGang]) -> list[WatchedGang]:
        """Ask the schedds to remove the gangs' unwanted members. Return the gangs for which that failed."""
        by_schedd = _by_schedd(gang for gang in gangs if gang.unwanted)
        asked = {gang.key: gang for own in by_schedd.values() for gang in own}
        for key in asked.keys() - self._asked:
            why = next(iter(asked[key].unwanted.values()))
            _log.info("Removing jobs of %s", printable(f"{key.owner}, as {why}"))
        self._asked = set(asked)
        calls = {name: partial(self._remove, name, own) for name, own in by_schedd.items()}
        self._removing.run(calls, SCHEDD_PATIENCE)
        return [gang for name in self._removing.failures for gang in by_schedd[name]]

    def _ended(self, schedd: str, gangs: Sequence[WatchedGang]) -> list[ClassAd]:
        clusters = {cluster_of(name) for gang in gangs for name in gang.vanished}
        wanted = parse(f"member(ClusterId, {{{', '.join(clusters)}}})")
        # A job that ended before these gangs were submitted lies further back than their members do.
        queued = min(job.integer("QDate", 0) for gang in gangs for job in gang.jobs.values())
        until = parse(f"CompletionDate > 0 && CompletionDate < {queued}")
        return HistoryQuery(_OF_AN_END, wanted, until, _MOST_READ).ask(self._site, self._address(schedd))

    def _remove(self, schedd: str, gangs: Sequence[WatchedGang]) -> None:
        for gang in gangs:
            # A job's own ad names its schedd. The test of `User` keeps a false name from harming others.
            user = literal(next(iter(gang.jobs.values())).string("User", ""))
            is_member = f'member(strcat(ClusterId, ".", ProcId), {literal(list(gang.unwanted))})'
            why = next(iter(gang.unwanted.values()))
            Schedd(self._address(schedd), self._site).remove(parse(f"User =?= {user} && {is_member}"), why)

    def _address(self, schedd: str) -> str:
        if schedd not in self._addresses:
            raise PeerError("no Submitter ad has its name")
        return self._addresses[schedd]


def _by_schedd(gangs: Iterable[WatchedGang]) -> dict[str, list[WatchedGang]]:
    by_schedd = defaultdict(list)
    for gang in gangs:
        by_schedd[gang.key.schedd].append(gang)
    return by_schedd
