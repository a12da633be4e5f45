"""`negotiator convert`."""

from collections.abc import Sequence

import click

from negotiator.cli.options.common import long_option, policy_option
from negotiator.cli.options.job_files import JobFile, job_file_options
from negotiator.cli.options.listing import emit_ads
from negotiator.cli.options.spelling import command


@command("negotiator convert job.sub", "negotiator convert slots.ads.gz --json")
@job_file_options
@policy_option
@long_option
@click.option("--new", "form", flag_value="new", help="Print ads in brackets.")
@click.option("--json", "form", flag_value="json", help="Print JSON.")
@click.option("--xml", "form", flag_value="xml", help="Print XML.")
def convert(file: JobFile, policy_files: Sequence[str], form: str | None) -> None:
    """Print a submit file, a manifest or ads as ads, in any format.

    The default is the long form. The executable need not exist.
    """
    from policies.loading import load
    from policies.manifests import manifest_knobs

    emit_ads(file.read(manifest_knobs(load(*policy_files)), any_ads=True), form or "long")
