"""`negotiator convert`."""

import click

from negotiator.cli.job_files import JobFile, job_file_options
from negotiator.cli.listing import emit_ads
from negotiator.cli.spelling import command


@command("negotiator convert job.sub", "negotiator convert slots.ads.gz --json")
@job_file_options
@click.option("--long", "-l", "form", flag_value="long", help="Print a line for each attribute. The default.")
@click.option("--new", "form", flag_value="new", help="Print ads in brackets.")
@click.option("--json", "form", flag_value="json", help="Print JSON.")
@click.option("--xml", "form", flag_value="xml", help="Print XML.")
def convert(file: JobFile, form: str | None) -> None:
    """Print a submit file, or ads in any format, as ads.

    The executable need not exist.
    """
    emit_ads(file.read(), form or "long")
