"""Asks each collector and schedd whether it would obey us. Only questions are sent, never the commands."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from classads.parser import parse
from negotiator.model.wording import counted
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.errors import AuthenticationError, PeerError
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.peers.collector import NEGOTIATORS, SCHEDDS, SLOTS, SUBMITTERS, Collector
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.preflight.findings import PreflightFinding, Risk
from negotiator.pools.htcondor.settings import PoolSettings
from negotiator.pools.protocol import PoolError

_AT_ONCE = 32
_CLAIMED_WHOLE = parse('PartitionableSlot =?= true && State == "Claimed"')


def check_collectors(collector: Collector) -> Iterator[PreflightFinding]:
    for address in collector.addresses:
        subject, level = f"collector {address}", "READ"
        try:
            _identity(collector.site, address, Command.QUERY_STARTD_ADS, may_be_anonymous=True)
            level = "NEGOTIATOR"
            for command in (
                Command.QUERY_STARTD_PVT_ADS,
                Command.UPDATE_NEGOTIATOR_AD,
                Command.UPDATE_ACCOUNTING_AD,
            ):
                identity = _identity(collector.site, address, command)
        except PeerError as error:
            yield PreflightFinding(Risk.UNSAFE, subject, str(error), _fix(error, level))
        else:
            yield PreflightFinding(Risk.OK, subject, f"it accepts us as {identity}")


def check_schedds(collector: Collector) -> list[PreflightFinding]:
    """Try the listed schedds and those that flock in. Raises `PoolError` without a collector."""
    listed = collector.ask(SCHEDDS._replace(names=("Name", "MyAddress")), WireAd.fields)
    schedds = {ad.get("name", ""): ad.get("myaddress", "") for ad in listed}
    query = SUBMITTERS._replace(names=("ScheddName", "ScheddIpAddr", "Capability"))
    submitters = collector.ask(query, WireAd.fields)
    with suppress(PoolError):  # check_collectors reports it
        submitters = collector.ask(query._replace(private=True), WireAd.fields)
    schedds = {ad.get("scheddname", ""): ad.get("scheddipaddr", "") for ad in submitters} | schedds
    gives_session = {ad.get("scheddname", ""): bool(ad.get("capability")) for ad in submitters}
    if not schedds:
        return [PreflightFinding(Risk.WARNING, "schedds", "the collector lists none", "check --pool")]
    names = sorted(schedds)
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        check = partial(_check_schedd, collector.site)
        return list(threads.map(check, names, map(schedds.__getitem__, names), map(gives_session.get, names)))


def check_pool(collector: Collector) -> Iterator[PreflightFinding]:
    """Look for what the pool's ads show that we could not serve. Raises `PoolError` without a collector."""
    if claimed := collector.ask(SLOTS._replace(names=("Name",), constraint=_CLAIMED_WHOLE), WireAd.fields):
        message = (
            f"schedds have claimed {counted(len(claimed), 'partitionable slot')}, which we would not match"
        )
        yield PreflightFinding(
            Risk.UNSAFE, "slots", message, "unset ENABLE_CLAIMABLE_PARTITIONABLE_SLOTS there"
        )
    negotiators = collector.ask(NEGOTIATORS._replace(names=("Name",)), WireAd.fields)
    if len(negotiators) > 1 and not collector.site.knobs.negotiator_allow_others:
        message = f"the pool has {len(negotiators)} negotiators, and we do not run beside another"
        fix = "set NEGOTIATOR_ALLOW_OTHERS = true if they are to share the pool"
        yield PreflightFinding(Risk.WARNING, "negotiators", message, fix)


def _check_schedd(site: PoolSettings, name: str, sinful: str, gives_session: bool | None) -> PreflightFinding:
    """`gives_session` is whether its Submitter ads hold a session for us, or None if it has no such ad."""
    subject = f"schedd {name}"
    try:
        address = Address.parse(sinful)
        _identity(site, address, Command.QUERY_JOB_ADS, may_be_anonymous=True)
    except PeerError as error:
        return PreflightFinding(
            Risk.UNSAFE, subject, f"we cannot read its jobs: {error}", _fix(error, "READ")
        )
    try:
        return PreflightFinding(
            Risk.OK, subject, f"it accepts us as {_identity(site, address, Command.NEGOTIATE)}"
        )
    except PeerError as error:
        problem, fix = str(error), _fix(error, "NEGOTIATOR")
    if gives_session is False or not site.security.client_policy().uses_capabilities:
        return PreflightFinding(Risk.UNSAFE, subject, f"we cannot negotiate with it: {problem}", fix)
    if gives_session:
        return PreflightFinding(
            Risk.OK, subject, "it shows its jobs, and gives the collector a session for us"
        )
    message = "it will let us negotiate only by the session in its Submitter ads, and has none yet"
    return PreflightFinding(Risk.WARNING, subject, message, "submit a job there, and run the preflight again")


def _identity(
    site: PoolSettings, address: Address, command: Command, *, may_be_anonymous: bool = False
) -> str:
    return site.connector.identity_at(address, command, site.limits, may_be_anonymous=may_be_anonymous)


def _fix(error: PeerError, level: str) -> str:
    if isinstance(error, AuthenticationError):
        return f"run this as root, or give us a method and an identity that its ALLOW_{level} admits"
    return "check that it is running, and that this machine can reach it"
