"""`negotiator rm`."""

from negotiator.api.client import Client
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import state_option
from negotiator.cli.options.selection import Selection, reason_option, report, selection_options
from negotiator.cli.options.spelling import command


@command("negotiator rm 7.0 8", "negotiator rm -constraint 'JobStatus == 5'", "negotiator rm -all")
@selection_options
@reason_option
@state_option
def rm(selection: Selection, reason: str | None, state: str | None) -> ExitStatus:
    """Remove jobs from the queue, stopping those that run."""
    outcome = Client(state).remove(*selection.targets, constraint=selection.constraint, reason=reason)
    return report(outcome, "marked for removal")
