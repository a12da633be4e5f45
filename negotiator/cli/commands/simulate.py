"""`negotiator simulate`."""

from __future__ import annotations

import gc
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from classads.files import display_name, read_text
from classads.garbage import without_collection
from negotiator.cli.options.common import (
    Decorator,
    allow_commands_option,
    json_option,
    policy_option,
    stock_option,
)
from negotiator.cli.options.spelling import command
from negotiator.cli.options.workload import (
    check_directory_of,
    machines_option,
    slots_in,
    trace_in,
    use_one_blas_thread,
    workload_option,
)
from negotiator.cli.progress import progress_of
from negotiator.cli.terminal import emit_json, say_table, warn_of

if TYPE_CHECKING:
    from classads.ad import ClassAd
    from negotiator.simulation.simulator import Simulator
    from negotiator.workloads.traces.trace import Trace
    from policies import Policy

_LINES_SHOWN = 12


class _Variant(NamedTuple):
    """One run: the file that it is named after, how it differs from the base run, and its policy and pool."""

    file: str
    changes: Sequence[str]
    policy: Policy
    slots: Sequence[ClassAd] | None
    added: Sequence[ClassAd] = ()


def _run_option(flag: str, name: str, text: str) -> Decorator:
    help_text = f"One more run, {text}. May be given again."
    return click.option(flag, name, metavar="FILE", type=click.Path(), multiple=True, help=help_text)


@command(
    "negotiator simulate --workload history.ads --slots slots.ads --policy site.conf",
    "negotiator simulate --workload log.swf --policy site.conf --compare new.conf --report runs.html",
    "negotiator simulate --workload history.ads --slots slots.ads --add-slots gpu-nodes.ads",
)
@workload_option
@machines_option
@policy_option
@_run_option("--compare", "compared", "with this file read on top of the policy")
@_run_option("--add-slots", "additions", "with this file's slots added to the pool")
@_run_option("--other-slots", "other_pools", "with this file's slots in place of the pool")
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
    additions: Sequence[str],
    other_pools: Sequence[str],
    report: str | None,
    stock: bool,
    allow_commands: bool,
    as_json: bool,
) -> None:
    """Run a workload on a virtual clock, and compare policies or pools by the result.

    It decides each cycle and handles each claim as the daemon does. No job is started.
    """
    from negotiator.cli.views.runs import run_tables

    check_directory_of(report)
    use_one_blas_thread()
    with without_collection():
        variants = _variants(policy_files, slot_files, compared, additions, other_pools, allow_commands)
        simulators = _simulators(
            trace_in(workload, variants[0].policy, variants[0].slots or ()), variants, stock
        )
        gc.freeze()  # the ads live until we exit, so the collector need not walk them
    runs = []
    for name, simulator in zip(_names(variants), simulators, strict=True):
        with progress_of(name, "jobs") as progress:
            runs.append(simulator.run(name, progress))
    if as_json:
        emit_json({"runs": [run.as_json() for run in runs]})
    else:
        say_table(run_tables(runs), width=None)
    if report:
        from negotiator.simulation.report.page import page

        changes = {run.name: variant.changes for run, variant in zip(runs, variants, strict=True)}
        Path(report).write_text(page(runs, Path(display_name(workload)).name, changes), "utf-8", "replace")


def _variants(
    policy_files: Sequence[str],
    slot_files: Sequence[str],
    compared: Sequence[str],
    additions: Sequence[str],
    other_pools: Sequence[str],
    allow_commands: bool,
) -> list[_Variant]:
    """Read the base run and the others, and warn of what their policies cannot do."""
    from policies.loading import load
    from policies.support import Scope, policy_warnings

    policy = load(*policy_files, allow_commands=allow_commands)
    slots = slots_in(slot_files, policy)
    variants = [_Variant("base", (), policy, slots)]
    for path in compared:
        variants.append(
            _Variant(path, _statements(path), load(*policy_files, path, allow_commands=allow_commands), slots)
        )
    for path in additions:
        added = slots_in([path], policy) or []
        variants.append(_Variant(path, [f"Adds {_described(added)}"], policy, slots, added))
    for path in other_pools:
        other = slots_in([path], policy) or []
        variants.append(_Variant(path, [f"The pool is {_described(other)}"], policy, other))
    warn_of(
        dict.fromkeys(
            each for variant in variants for each in policy_warnings(variant.policy, Scope.OWN_SLOTS)
        )
    )
    return variants


def _simulators(trace: Trace, variants: Sequence[_Variant], stock: bool) -> list[Simulator]:
    """All count the same jobs as the sponsor's: those of the first variant that has a sponsor."""
    from negotiator.simulation.simulator import Simulator
    from negotiator.simulation.slots import pool_of
    from negotiator.simulation.sponsors import ranked_by

    is_sponsor = None
    for each in variants if len(variants) > 1 else ():
        is_sponsor = ranked_by(pool_of(each.policy, each.slots, trace.cpus, each.added).slots)
        if len(set(map(is_sponsor, trace.ads))) > 1:
            break
    return [
        Simulator(trace, each.slots, each.policy.stock() if stock else each.policy, each.added, is_sponsor)
        for each in variants
    ]


def _names(variants: Sequence[_Variant]) -> list[str]:
    """Name each run after its file, and add its number if that name is taken."""
    names = [Path(variant.file).stem for variant in variants]
    return [f"{name} ({place})" if name in names[:place] else name for place, name in enumerate(names)]


def _statements(path: str) -> list[str]:
    """Return the first statements of a policy file, without its comments."""
    from policies.language.lines import logical_lines

    lines = [line.text for line in logical_lines(read_text(path), path)]
    return lines if len(lines) <= _LINES_SHOWN else [*lines[: _LINES_SHOWN - 1], "..."]


def _described(slots: Sequence[ClassAd]) -> str:
    from negotiator.model.wording import counted
    from negotiator.simulation.report.conclusion import size_of
    from negotiator.simulation.results import Capacity

    return f"{counted(len(slots), 'slot')} with {size_of(Capacity.of(slots))}"
