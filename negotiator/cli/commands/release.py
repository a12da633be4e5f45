"""`negotiator release`."""

from negotiator.api.client import Client
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import state_option
from negotiator.cli.options.selection import Selection, reason_option, report, selection_options
from negotiator.cli.options.spelling import command


@command("negotiator release 7", "negotiator release -all")
@selection_options
@reason_option
@state_option
def release(selection: Selection, reason: str | None, state: str | None) -> ExitStatus:
    """Let held jobs run again."""
    outcome = Client(state).release(*selection.targets, constraint=selection.constraint, reason=reason)
    return report(outcome, "released")
