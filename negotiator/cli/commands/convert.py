"""`negotiator convert`."""

from collections.abc import Sequence

import click

from negotiator.cli.options.common import long_option, policy_option
from negotiator.cli.options.job_files import JobFile, job_file_options
from negotiator.cli.options.listing import emit_ads
from negotiator.cli.options.spelling import command


@command(
    "negotiator convert job.sub",
    "negotiator convert slots.ads.gz --json",
    "negotiator convert gang.ad --submit",
)
@job_file_options
@policy_option
@long_option
@click.option("--new", "form", flag_value="new", help="Print ads in brackets.")
@click.option("--json", "form", flag_value="json", help="Print JSON.")
@click.option("--xml", "form", flag_value="xml", help="Print XML.")
@click.option(
    "--submit", "as_submit_file", is_flag=True, help="Print what `submit --pool` gives condor_submit."
)
def convert(file: JobFile, policy_files: Sequence[str], form: str | None, as_submit_file: bool) -> None:
    """Print a submit file, a manifest or ads as ads in any format, or as a submit file.

    The default is the long form. The executable need not exist.
    """
    from policies.loading import load
    from policies.manifests import manifest_knobs

    knobs = manifest_knobs(load(*policy_files))
    if as_submit_file and form:
        raise click.UsageError("--submit prints a submit file, so it takes no other format.")
    if as_submit_file:
        click.echo(file.for_a_schedd(knobs, to_run=False).text, nl=False)
    else:
        emit_ads(file.read(knobs, any_ads=True), form or "long")
