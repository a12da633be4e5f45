"""`negotiator hold`."""

from negotiator.api.client import Client
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import state_option
from negotiator.cli.options.selection import Selection, reason_option, report, selection_options
from negotiator.cli.options.spelling import command


@command("negotiator hold 7 -reason 'input is not ready'", "negotiator hold alice")
@selection_options
@reason_option
@state_option
def hold(selection: Selection, reason: str | None, state: str | None) -> ExitStatus:
    """Keep jobs from running until they are released."""
    outcome = Client(state).hold(*selection.targets, constraint=selection.constraint, reason=reason)
    return report(outcome, "held")
