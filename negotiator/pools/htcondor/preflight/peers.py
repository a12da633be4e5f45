"""Asks each collector and schedd whether it would obey us. Only questions are sent, never the commands."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from attrs import evolve

from classads.nodes import literal
from classads.parser import parse
from negotiator.model.wording import counted
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.errors import AuthenticationError, PeerError
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.peers.collector import NEGOTIATORS, SCHEDDS, SLOTS, SUBMITTERS, Collector
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.peers.schedd import Schedd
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
    capabilities = {ad.get("scheddname", ""): ad.get("capability", "") for ad in submitters}
    if not schedds:
        return [PreflightFinding(Risk.WARNING, "schedds", "the collector lists none", "check --pool")]
    names = sorted(schedds)
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        check = partial(_check_schedd, collector.site)
        return list(threads.map(check, names, map(schedds.__getitem__, names), map(capabilities.get, names)))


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


def _check_schedd(site: PoolSettings, name: str, sinful: str, capability: str | None) -> PreflightFinding:
    """`capability` is the session for us in its Submitter ads. It is None if the schedd has no such ad."""
    subject, level = f"schedd {name}", "READ"
    try:
        address = Address.parse(sinful)
        _identity(site, address, Command.QUERY_JOB_ADS, may_be_anonymous=True)
        level = "NEGOTIATOR"
        return PreflightFinding(
            Risk.OK, subject, f"it accepts us as {_identity(site, address, Command.NEGOTIATE)}"
        )
    except PeerError as error:
        unsafe = PreflightFinding(Risk.UNSAFE, subject, f"we lack {level} there: {error}", _fix(error, level))
        if not isinstance(error, AuthenticationError):
            return evolve(unsafe, message=f"we cannot reach it: {error}")
    if capability == "" or not site.security.client_policy().uses_capabilities:
        return unsafe
    if capability is None:
        message = "it will let us negotiate only by the session in its Submitter ads, and has none yet"
        fix = "submit a job there, and run the preflight again"
        return PreflightFinding(Risk.WARNING, subject, message, fix)
    try:
        Schedd(sinful, site, capability=capability).autoclusters(literal(False), WireAd.fields)
    except PeerError:
        return unsafe
    return PreflightFinding(Risk.OK, subject, "it accepts us by the session that it gives the collector")


def _identity(
    site: PoolSettings, address: Address, command: Command, *, may_be_anonymous: bool = False
) -> str:
    return site.connector.identity_at(address, command, site.limits, may_be_anonymous=may_be_anonymous)


def _fix(error: PeerError, level: str) -> str:
    if isinstance(error, AuthenticationError):
        return f"run this as root, or give us a method and an identity that its ALLOW_{level} admits"
    return "check that it is running, and that this machine can reach it"
