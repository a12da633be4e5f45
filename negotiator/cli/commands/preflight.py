"""`negotiator preflight`."""

import click

from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import allow_commands_option, json_option, policy_option, pool_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import emit_json, one_line, say
from negotiator.model.wording import counted


@command("negotiator preflight --pool cm.example.org --policy /etc/condor/condor_config")
@pool_option
@policy_option
@allow_commands_option
@json_option
def preflight(
    pool: str | None, policy_files: tuple[str, ...], allow_commands: bool, as_json: bool
) -> ExitStatus:
    """Try all that replacing condor_negotiator needs, and change nothing.

    Run it as root on the central manager. --pool defaults to the policy's COLLECTOR_HOST.
    The exit status is 1 if the switch is unsafe.
    """
    from attrs import asdict

    from negotiator.pools.htcondor.preflight.findings import Risk
    from negotiator.pools.htcondor.preflight.run import run_preflight
    from policies.loading import load

    policy = load(*policy_files, allow_commands=allow_commands)
    if not (hosts := pool or policy.lookup("COLLECTOR_HOST")):
        raise click.UsageError("Give --pool, or a --policy that sets COLLECTOR_HOST.")
    findings = []
    for finding in run_preflight(hosts, policy):
        findings.append(finding)
        if not as_json:
            level = finding.level.upper() if finding.level is Risk.UNSAFE else finding.level
            say(one_line(f"{level:<8} {finding.subject}: {finding.message}"))
            if finding.fix:
                say(one_line(f"{'':<8} fix: {finding.fix}"))
    unsafe = sum(finding.level is Risk.UNSAFE for finding in findings)
    if as_json:
        emit_json({"safe": not unsafe, "findings": list(map(asdict, findings))})
    else:
        say(
            "",
            f"The switch is unsafe: {counted(unsafe, 'finding')} to fix first."
            if unsafe
            else "The switch is safe.",
        )
    return ExitStatus.FAILED if unsafe else ExitStatus.DONE
