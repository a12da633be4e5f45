"""`negotiator release`."""

from negotiator.api.client import Client
from negotiator.cli.exits import Exit
from negotiator.cli.options import state_option
from negotiator.cli.selection import Selection, reason_option, report, selection_options
from negotiator.cli.spelling import command


@command("negotiator release 7", "negotiator release -all")
@selection_options
@reason_option
@state_option
def release(selection: Selection, reason: str | None, state: str | None) -> Exit:
    """Let held jobs run again."""
    outcome = Client(state).release(*selection.targets, constraint=selection.constraint, reason=reason)
    return report(outcome, "released")
