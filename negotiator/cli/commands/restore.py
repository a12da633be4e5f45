"""`negotiator restore`."""

from pathlib import Path

import click

from negotiator.api.address import state_directory
from negotiator.cli.options.common import state_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import say, warn


@command("negotiator restore monday.db --state /var/lib/negotiator")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@state_option
def restore(file: Path, state: str | None) -> None:
    """Put a backup in the place of the daemon's database.

    Stop the daemon first, and run this as its user. The database that was there is kept.
    """
    from negotiator.store import backup
    from negotiator.store.opening import StoreError

    try:
        restored = backup.restore(file, Path(state_directory(state)))
    except StoreError as error:
        raise click.ClickException(str(error)) from None
    say(f"Restored {restored.contents}")
    if restored.replaced:
        say(f"The database that was there is in {restored.replaced}")
    if restored.ids_may_repeat:
        warn("warning: there is no record of the job ids given since the backup, so they may be given again")
