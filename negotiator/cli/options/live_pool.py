"""`--pool HOST`: reading a real HTCondor pool, in place of the daemon or of files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from classads.ad import ClassAd

if TYPE_CHECKING:
    from classads.nodes import Expr
    from negotiator.model.job_lookup import JobName, ScheddReport
    from negotiator.model.snapshot import Snapshot
    from negotiator.pools.htcondor.query.reader import PoolReader
    from policies.policy import Policy

_JOB_NAMES = ("ClusterId", "ProcId", "Owner", "User")
_Values = Mapping[str, str] | None


class LivePool:
    """Takes its queries as `Client` does. Credentials come from `_CONDOR_` variables and the usual places."""

    def __init__(self, hosts: str) -> None:
        self._hosts = hosts

    def queues(
        self, *targets: str, constraint: str | None = None, values: _Values = None, limit: int | None = None
    ) -> dict[str, list[ClassAd]]:
        """The jobs of each schedd, in order of id."""
        from negotiator.daemon.http.queries import jobs_named
        from negotiator.store.jobs import id_of

        with _reader(self._hosts) as reader:
            queues = reader.queues([*values, *_JOB_NAMES] if values else (), _parsed(constraint))
        return {name: sorted(jobs_named(targets, queues[name]), key=id_of)[:limit] for name in sorted(queues)}

    def slots(
        self, *names: str, constraint: str | None = None, values: _Values = None, limit: int | None = None
    ) -> list[ClassAd]:
        from negotiator.daemon.http.queries import is_slot_named

        with _reader(self._hosts) as reader:
            slots = reader.slots([*values, "Name"] if values else (), _parsed(constraint))
        return [slot for slot in slots if not names or is_slot_named(slot.string("Name", ""), names)][:limit]

    def look_up(self, names: Sequence[JobName], policy: Policy) -> tuple[Sequence[ScheddReport], bool]:
        """Return what each schedd says of these jobs, and whether the pool has a negotiator."""
        with _reader(self._hosts, policy) as reader:
            return reader.look_up(names), reader.has_negotiator()

    def has_stock_negotiator(self) -> bool:
        with _reader(self._hosts) as reader:
            return (ad := reader.negotiator()) is not None and "NegotiatorVersion" not in ad

    def submitters(self, *, constraint: str | None = None) -> list[ClassAd]:
        with _reader(self._hosts) as reader:
            return reader.submitters(_parsed(constraint))


def snapshot(hosts: str, policy: Policy) -> Snapshot:
    with _reader(hosts, policy) as reader:
        return reader.snapshot(patient=True)


@contextmanager
def _reader(hosts: str, policy: Policy | None = None) -> Iterator[PoolReader]:
    import policies
    from negotiator.pools.htcondor.peers.collector import Collector
    from negotiator.pools.htcondor.query.reader import PoolReader
    from negotiator.pools.htcondor.settings import PoolSettings
    from negotiator.pools.protocol import PoolError

    try:
        yield PoolReader(Collector(hosts, PoolSettings(policy or policies.load())), forecasts=True)
    except PoolError as error:
        raise click.ClickException(str(error)) from None


def _parsed(constraint: str | None) -> Expr | None:
    from classads.parser import parse_old

    return None if constraint is None else parse_old(constraint)
