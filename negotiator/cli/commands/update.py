"""`negotiator update`."""

from negotiator.api.client import Client
from negotiator.cli.options.common import state_option
from negotiator.cli.options.job_files import JobFile, job_file_options
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import say, warn_of


@command("negotiator update train.ad")
@job_file_options
@state_option
def update(file: JobFile, state: str | None) -> None:
    """Roll out a changed gang, member by member.

    Each gang in the file takes the place of the queued gang of its name. Only the roles that differ are
    replaced, and the gang never has fewer than its minimum ready. Follow it with `gangs`.
    """
    client = Client(state)
    info = client.info()
    ads = file.read(info["manifest_knobs"], owner=info["caller"], to_run=True, slots=client.slots)
    warn_of(client.update(ads))
    say(f"{len(ads)} gang(s) updated.")
