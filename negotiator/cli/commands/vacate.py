"""`negotiator vacate`."""

from negotiator.api.client import Client
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import state_option
from negotiator.cli.options.selection import Selection, reason_option, report, selection_options
from negotiator.cli.options.spelling import command


@command("negotiator vacate 7.0", "negotiator vacate -constraint 'MemoryUsage > 4096'")
@selection_options
@reason_option
@state_option
def vacate(selection: Selection, reason: str | None, state: str | None) -> ExitStatus:
    """Stop running jobs and put them back in the queue, as an eviction does."""
    outcome = Client(state).vacate(*selection.targets, constraint=selection.constraint, reason=reason)
    return report(outcome, "vacated")
