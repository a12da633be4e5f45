"""`negotiator shadow`."""

import time

from negotiator.api.client import Client
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import json_option, state_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import emit_json, say
from negotiator.cli.views.table import plain_table
from negotiator.model.wording import counted


@command("negotiator shadow --state /var/lib/negotiator", "negotiator shadow --json")
@json_option
@state_option
def shadow(as_json: bool, state: str | None) -> ExitStatus:
    """Show how far a shadow daemon agrees with the pool's own negotiator.

    The exit status is 1 if the verdict is that they differ.
    """
    report = Client(state).shadow()
    if as_json:
        emit_json(report)
    else:
        since = time.strftime("%Y-%m-%d %H:%M", time.localtime(report["since"]))
        say(
            report["summary"],
            f"In {counted(report['cycles'], 'cycle')} since {since} it made {report['their_matches']} "
            f"matches, and we would have made {report['our_matches']}.",
        )
        if rows := [row.values() for row in report["submitters"]]:
            say("", *plain_table("SUBMITTER OURS THEIRS BOTH SAME_SLOT", map(list, rows)))
    return ExitStatus.FAILED if report["verdict"] == "differs" else ExitStatus.DONE
