"""`negotiator backup`."""

from pathlib import Path

import click

from negotiator.api.address import state_directory
from negotiator.cli.options.common import state_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import say


@command("negotiator backup /backups/negotiator-$(date +%F).db")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@state_option
def backup(file: Path, state: str | None) -> None:
    """Copy the queue, history, accounts and events into a new file.

    The daemon may be running. Run this as its user, or as root.
    """
    from negotiator.store.backup import back_up
    from negotiator.store.opening import StoreError

    try:
        contents = back_up(Path(state_directory(state)), file)
    except StoreError as error:
        raise click.ClickException(str(error)) from None
    say(f"Saved {contents} in {file}")
