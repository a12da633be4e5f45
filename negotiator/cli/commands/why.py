"""`negotiator why`."""

import click

from negotiator.cli.advisers import adviser_for
from negotiator.cli.options.common import json_option, state_option
from negotiator.cli.options.pool_files import PoolFiles, pool_files_options
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import emit_json, say
from negotiator.cli.views.advice import explanation_lines


@command(
    "negotiator why 7.0",
    "negotiator why slot1@node3 --json",
    "negotiator why train --slots slots.ads --jobs jobs.ads --policy site.conf",
)
@click.argument("name", metavar="JOB | GANG | SLOT")
@pool_files_options
@json_option
@state_option
def why(name: str, files: PoolFiles, as_json: bool, state: str | None) -> None:
    """Say why a job or gang waits, runs or was evicted, or a slot idles.

    It asks the daemon, unless --slots or --pool is given. A cluster stands for its first waiting job.
    Where ids repeat among schedds, write SCHEDD#7.0.
    """
    (explanation,) = adviser_for(files, state).why(name)
    if as_json:
        emit_json(explanation)
    else:
        say(*explanation_lines(explanation))
