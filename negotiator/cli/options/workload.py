"""The options that name a workload and its pool, for `simulate` and `tune`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from classads.errors import InputError
from classads.files import display_name
from negotiator.cli.terminal import warn_of

if TYPE_CHECKING:
    from classads.ad import ClassAd
    from negotiator.workloads.traces.trace import Trace
    from policies import Policy

workload_option = click.option(
    "--workload",
    metavar="FILE",
    type=click.Path(allow_dash=True),
    required=True,
    help="Job and gang ads with QDate and SimulatedRuntime, condor_history -long, an SWF log or openb pods.",
)
machines_option = click.option(
    "--slots",
    "slot_files",
    metavar="FILE",
    type=click.Path(allow_dash=True),
    multiple=True,
    help="Slot ads, openb nodes or a .machines file. Default: the slots that the policy defines.",
)


def slots_in(paths: Sequence[str], policy: Policy) -> list[ClassAd] | None:
    """Read the slots of these files. None if there are no files."""
    from negotiator.workloads.traces.reading import read_machines
    from policies.manifests import manifest_knobs

    knobs = manifest_knobs(policy)
    return [slot for path in paths for slot in read_machines(path, knobs, warn_of)] if paths else None


def trace_in(path: str, policy: Policy, slots: Sequence[ClassAd]) -> Trace:
    from negotiator.workloads.traces.reading import read_trace
    from policies.manifests import manifest_knobs

    trace = read_trace(path, manifest_knobs(policy), slots)
    warn_of(trace.warnings)
    if not trace.ads:
        raise InputError("it holds no job", file=display_name(path))
    return trace


def check_directory_of(output: str | None) -> None:
    """Refuse an output file that could not be written, before minutes of work are spent."""
    if output and not Path(output).absolute().parent.is_dir():
        raise InputError("there is no such directory", file=output, fix="name a file in one that exists")


def use_one_blas_thread() -> None:
    """Keep OpenBLAS from starting an idle, spinning thread for each core. Call it before importing numpy."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
