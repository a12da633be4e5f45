"""Hands a submit file to `condor_submit`, which decides who may submit."""

import re
import subprocess

import click

from negotiator.cli.terminal import warn

_RANGE = re.compile(r"^(\d+)\.(\d+) - \1\.(\d+)$", re.MULTILINE)


def condor_submit(text: str, pool: str, schedd: str | None) -> list[str]:
    """Return the ids of the jobs. With no `schedd` they go to this machine's."""
    command = ["condor_submit", "-pool", pool, *(["-name", schedd] if schedd else []), "-terse", "-"]
    try:
        done = subprocess.run(command, input=text, capture_output=True, text=True, errors="surrogateescape")
    except OSError as error:
        raise click.ClickException(
            f"condor_submit cannot be run: {error.strerror}. Run this on an access point, or take it the"
            " output of `negotiator convert --submit`"
        ) from None
    remarks = [line for line in f"{_RANGE.sub('', done.stdout)}\n{done.stderr}".splitlines() if line.strip()]
    if done.returncode:
        raise click.ClickException("\n  ".join(["condor_submit refused the jobs.", *remarks]))
    for line in remarks:
        warn(line)
    return [
        f"{cluster}.{proc}"
        for cluster, first, last in _RANGE.findall(done.stdout)
        for proc in range(int(first), int(last) + 1)
    ]
