"""Runs the checks of a preflight, in the order in which they are printed."""

from collections.abc import Iterator

from classads.errors import InputError
from negotiator.pools.htcondor.peers.collector import Collector
from negotiator.pools.htcondor.preflight.accounts import check_accountant_log, check_had
from negotiator.pools.htcondor.preflight.findings import PreflightFinding, Risk
from negotiator.pools.htcondor.preflight.peers import check_collectors, check_pool, check_schedds
from negotiator.pools.htcondor.service.listening import check_port
from negotiator.pools.htcondor.settings import PoolSettings
from negotiator.pools.protocol import PoolError
from policies.policy import Policy
from policies.support import Scope, Support, ignored_knobs


def run_preflight(hosts: str, policy: Policy) -> Iterator[PreflightFinding]:
    yield from _check_knobs(policy)
    try:
        site = PoolSettings(policy)
    except InputError as error:
        yield _refused(error)
    else:
        collector = Collector(hosts, site)
        yield from _check_security(site)
        yield from _check_peers(collector)
        yield from _check_port(collector)
    yield check_accountant_log(policy)
    yield from check_had(policy)


def _check_knobs(policy: Policy) -> list[PreflightFinding]:
    findings = [
        PreflightFinding(Risk.WARNING, "knobs", text, "run `negotiator check`") for text in policy.warnings
    ]
    for knob in ignored_knobs(policy, (Scope.CYCLE, Scope.REAL_POOL)):
        message = f"{knob.definition.location}: {knob.message}"
        if knob.row.support is Support.UNSUPPORTED:
            fix = "remove the setting if the pool can do without it"
            findings.append(PreflightFinding(Risk.UNSAFE, "knobs", message, fix))
        else:
            findings.append(PreflightFinding(Risk.OK, "knobs", f"{message}; that is harmless"))
    return findings or [PreflightFinding(Risk.OK, "knobs", "none that is set would be ignored")]


def _check_security(site: PoolSettings) -> Iterator[PreflightFinding]:
    try:
        site.security.server_policy()
    except InputError as error:
        yield _refused(error)
        return
    yield PreflightFinding(Risk.OK, "settings", "every security and network setting can be followed")
    for warning in site.security.warnings():
        yield PreflightFinding(Risk.WARNING, "settings", warning, "make sure that no peer depends on it")


def _check_peers(collector: Collector) -> Iterator[PreflightFinding]:
    yield from check_collectors(collector)
    try:
        yield from check_schedds(collector)
        yield from check_pool(collector)
    except PoolError:
        yield PreflightFinding(
            Risk.UNSAFE, "schedds", "none could be tried", "first make a collector answer us"
        )


def _check_port(collector: Collector) -> Iterator[PreflightFinding]:
    try:
        address = check_port(collector)
    except InputError:
        return  # it is reported with the settings
    except PoolError as error:
        yield PreflightFinding(
            Risk.UNSAFE, "port", str(error), "free the port, or unset NEGOTIATOR_COMMAND_PORT"
        )
        return
    if "sock=" in address or not collector.site.network.shared_port:
        yield PreflightFinding(Risk.OK, "port", f"we would listen at {address}")
    else:
        message = (
            f"we would listen at {address}, not behind the shared port, so a firewall may keep schedds out"
        )
        fix = "run this as root on the central manager, and unset NEGOTIATOR_COMMAND_PORT or open that port"
        yield PreflightFinding(Risk.WARNING, "port", message, fix)


def _refused(error: InputError) -> PreflightFinding:
    place = f"{error.file}:{error.line}: " if error.file and error.line else ""
    return PreflightFinding(Risk.UNSAFE, "settings", place + error.cause, error.fix or "correct that setting")
