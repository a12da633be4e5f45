"""`negotiator tune`."""

from __future__ import annotations

import gc
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from classads.errors import InputError
from classads.files import display_name
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import allow_commands_option, json_option, policy_option
from negotiator.cli.options.spelling import command
from negotiator.cli.options.times import seconds
from negotiator.cli.options.workload import (
    check_directory_of,
    machines_option,
    slots_in,
    trace_in,
    use_one_blas_thread,
    workload_option,
)
from negotiator.cli.progress import progress_of
from negotiator.cli.terminal import emit_json, say, warn_of

if TYPE_CHECKING:
    from negotiator.simulation.tuning.settings import Setting
    from negotiator.simulation.tuning.trials import TuningProblem
    from policies import Policy


@command("negotiator tune --workload history.ads --policy site.conf --sponsor-wait 20m --output tuned.conf")
@workload_option
@machines_option
@policy_option
@click.option(
    "--sponsor-wait",
    "bound",
    metavar="SECONDS",
    type=seconds,
    required=True,
    help="95% of the sponsor's jobs must wait no longer than this, such as 1200 or 20m.",
)
@click.option(
    "--sponsor",
    "sponsors",
    metavar="VO",
    multiple=True,
    help="The sponsor's VO. May be given again. Default: the jobs that the slots' RANK puts above 0.",
)
@click.option(
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False),
    help="Write the settings to this file, to be read on top of the policy.",
)
@click.option(
    "--time", "budget", metavar="SECONDS", type=seconds, default="240", help="The time budget. Default: 240."
)
@click.option("--seed", type=int, default=0, help="The seed of the search. Default: 0.")
@click.option("--stock", is_flag=True, help="Use only knobs that HTCondor has, and decide as it does.")
@allow_commands_option
@json_option
def tune(
    workload: str,
    slot_files: Sequence[str],
    policy_files: Sequence[str],
    bound: float,
    sponsors: Sequence[str],
    output: str | None,
    budget: float,
    seed: int,
    stock: bool,
    allow_commands: bool,
    as_json: bool,
) -> ExitStatus:
    """Find the preemption settings that lose the least work while the sponsor waits little.

    It simulates the workload under many settings, on all cores. It exits 1, and writes nothing, if none of
    them keeps the sponsor's wait within the bound.
    """
    use_one_blas_thread()
    from negotiator.cli.views.tuning import tuned_file, tuning_json, tuning_lines
    from negotiator.simulation.tuning import search
    from negotiator.simulation.tuning.trials import OutOfTime
    from policies.loading import load
    from policies.support import Scope, policy_warnings

    _check_output(output, [workload, *slot_files, *policy_files])
    policy = load(*policy_files, allow_commands=allow_commands)
    warn_of(policy_warnings(policy, Scope.OWN_SLOTS))
    problem, ranking = _problem(workload, slot_files, policy, sponsors, bound, stock)
    gc.freeze()  # the workers then share the ads' memory
    try:
        with progress_of("tune", "seconds at most") as progress:
            tuning = search.tune(problem, stock, seed, budget, progress)
    except OutOfTime:
        cause = f"one simulation of it takes more than half of the {budget:g} s allowed"
        raise InputError(cause, file=display_name(workload), fix="raise --time, or shorten it") from None
    text = tuned_file(tuning, ranking, bound, Path(display_name(workload)).name)
    if output and text:
        Path(output).write_text(text, "utf-8")
    if as_json:
        emit_json(tuning_json(tuning, text))
    else:
        say(
            *tuning_lines(tuning, bound),
            *(["", f"Wrote {output}." if output else text.rstrip()] if text else []),
        )
    return ExitStatus.DONE if text else ExitStatus.FAILED


def _check_output(output: str | None, inputs: Sequence[str]) -> None:
    check_directory_of(output)
    if output and os.path.realpath(output) in map(os.path.realpath, inputs):
        raise InputError("it is one of the inputs", file=output, fix="write the settings to a new file")


def _problem(
    workload: str,
    slot_files: Sequence[str],
    policy: Policy,
    sponsors: Sequence[str],
    bound: float,
    stock: bool,
) -> tuple[TuningProblem, Setting | None]:
    """Read the inputs. Also return the setting that makes the slots rank the sponsor, if they do not yet."""
    from negotiator.model.jobs import vo_of
    from negotiator.simulation.slots import pool_of
    from negotiator.simulation.sponsors import of_vos, ranked_by
    from negotiator.simulation.tuning.settings import sponsor_first
    from negotiator.simulation.tuning.trials import TuningProblem, split, with_settings

    slots = slots_in(slot_files, policy)
    trace = trace_in(workload, policy, slots or ())
    is_ranked = ranked_by(pool_of(policy, slots, trace.cpus).slots)
    is_sponsor = of_vos(sponsors) if sponsors else is_ranked
    if len(sides := set(map(is_sponsor, trace.ads))) == 1:
        vos = ", ".join(sorted(set(map(vo_of, trace.ads)))[:10])
        raise InputError(
            f"{'every' if True in sides else 'no'} job in it is the sponsor's",
            file=display_name(workload),
            fix=f"name the sponsor with --sponsor, or in the policy's RANK; its VOs include {vos}",
        )
    ranking = None
    if any(is_ranked(ad) != is_sponsor(ad) for ad in trace.ads):
        if odd := next((vo for vo in sponsors if not re.fullmatch(r"[\w.@-]+", vo)), None):
            raise InputError(f"{odd!r} cannot be written in a policy", fix="rank it in the policy's RANK")
        ranking = sponsor_first(sponsors, stock)
        policy = with_settings(policy, ranking.text)
    policy = policy.stock() if stock else policy
    return TuningProblem(split(trace, is_sponsor), slots, policy, is_sponsor, bound), ranking
