"""`negotiator simulate`."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from classads.errors import InputError
from classads.files import display_name
from negotiator.cli.options.common import allow_commands_option, json_option, policy_option, stock_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import emit_json, one_line, say, warn_of

if TYPE_CHECKING:
    from negotiator.simulation.simulator import Progress

_INPUT = click.Path(allow_dash=True)


@command(
    "negotiator simulate --workload history.ads --slots slots.ads --policy site.conf",
    "negotiator simulate --workload log.swf --policy site.conf --compare new.conf --report runs.html",
)
@click.option(
    "--workload",
    metavar="FILE",
    type=_INPUT,
    required=True,
    help="Job and gang ads with QDate and SimulatedRuntime, condor_history -long, an SWF log or openb pods.",
)
@click.option(
    "--slots",
    "slot_files",
    metavar="FILE",
    type=_INPUT,
    multiple=True,
    help="Slot ads, openb nodes or a .machines file. Default: the slots that the policy defines.",
)
@policy_option
@click.option(
    "--compare",
    "compared",
    metavar="FILE",
    type=click.Path(),
    multiple=True,
    help="One more run, with this file read on top of the policy. May be given again.",
)
@click.option(
    "--report", metavar="FILE", type=click.Path(dir_okay=False), help="Write an HTML page of charts."
)
@stock_option
@allow_commands_option
@json_option
def simulate(
    workload: str,
    slot_files: Sequence[str],
    policy_files: Sequence[str],
    compared: Sequence[str],
    report: str | None,
    stock: bool,
    allow_commands: bool,
    as_json: bool,
) -> None:
    """Run a workload under a policy on a virtual clock, and measure it.

    The cycle and the handling of claims are the daemon's own. No job is started.
    """
    from negotiator.cli.views.runs import run_tables
    from negotiator.simulation.report.page import page
    from negotiator.simulation.simulator import Simulator
    from negotiator.workloads.traces.reading import read_machines, read_trace
    from policies.loading import load
    from policies.manifests import manifest_knobs
    from policies.support import Scope, policy_warnings

    if report and not Path(report).absolute().parent.is_dir():
        raise InputError("there is no such directory", file=report, fix="name a file in one that exists")
    layers: list[Sequence[str]] = [(), *((path,) for path in compared)]
    policies = [load(*policy_files, *layer, allow_commands=allow_commands) for layer in layers]
    warn_of(
        dict.fromkeys(warning for policy in policies for warning in policy_warnings(policy, Scope.OWN_SLOTS))
    )
    knobs = manifest_knobs(policies[0])
    slots = (
        [slot for path in slot_files for slot in read_machines(path, knobs, warn_of)] if slot_files else None
    )
    trace = read_trace(workload, knobs, slots or ())
    warn_of(trace.warnings)
    if not trace.ads:
        raise InputError("it holds no job", file=display_name(workload))
    simulators = [Simulator(trace, slots, policy.stock() if stock else policy) for policy in policies]
    gc.freeze()  # the ads live until we exit, so the collector need not walk them

    runs = []
    for name, simulator in zip(_names(compared), simulators, strict=True):
        with _progress_bar(name) as progress:
            runs.append(simulator.run(name, progress))
    if as_json:
        emit_json({"runs": [run.as_json() for run in runs]})
    else:
        say(*run_tables(runs))
    if report:
        Path(report).write_text(page(runs, Path(display_name(workload)).name), "utf-8", "replace")


def _names(compared: Sequence[str]) -> list[str]:
    """A file's bare name where that tells the runs apart, and else its number as well."""
    names = ["base", *(Path(path).stem for path in compared)]
    return [f"{name} ({place})" if name in names[:place] else name for place, name in enumerate(names)]


@contextmanager
def _progress_bar(name: str) -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, markup, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(markup.escape(one_line(name)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
