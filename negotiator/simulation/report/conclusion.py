"""The sentences that sum up a simulation."""

from collections.abc import Callable, Sequence

from negotiator.model.wording import duration
from negotiator.simulation.report.columns import hours
from negotiator.simulation.results import Capacity, Run


def size_of(capacity: Capacity) -> str:
    gpus = f", {capacity.gpus:,.10g} GPUs" if capacity.gpus else ""
    return f"{capacity.cpus:,.10g} CPUs{gpus} and {capacity.memory / 1024:,.0f} GB"


def bottleneck_of(run: Run) -> str | None:
    """Say what the jobs waited for, or return None if none waited."""
    if run.bottleneck:
        resource, claimed = run.bottleneck.resource, run.bottleneck.claimed
        return f"The pool is short of {resource}: {claimed:.0%} claimed while jobs waited."
    if run.pool.wait_max:
        return "No resource is short. Jobs waited for the policy, or for particular machines."
    return None


def conclusion(runs: Sequence[Run]) -> list[str]:
    """Name the best run by each measure on which the runs differ. One run is described instead."""
    if len(runs) == 1:
        return [outcome_of(runs[0], None)]
    has_sides = runs[0].sponsor is not None
    measures: list[tuple[str, Callable[[Run], float | None], Callable[[float], str]]] = [
        ("Fewest jobs fail to finish", lambda run: run.pool.jobs - run.pool.completed, "{:,.0f}".format),
        (
            "Least work is lost",
            lambda run: run.pool.lost_cpu_seconds,
            lambda lost: f"{hours(lost)} CPU-hours",
        ),
        (
            "Least GPU time is lost",
            lambda run: run.pool.lost_gpu_seconds,
            lambda lost: f"{hours(lost)} GPU-hours",
        ),
    ]
    if has_sides:
        measures.append(("The sponsor waits least", lambda run: (run.sponsor or run.pool).wait_p95, _within))
        measures.append(("Guests wait least", lambda run: (run.guests or run.pool).wait_p95, _within))
    else:
        measures.append(("Jobs wait least", lambda run: run.pool.wait_p95, _within))
    sentences = []
    for claim, measure, say in measures:
        values = {run.name: value for run in runs if (value := measure(run)) is not None}
        if len({say(value) for value in values.values()}) > 1:
            best, worst = min(values.values()), max(values, key=values.__getitem__)
            names = " and ".join(name for name, value in values.items() if say(value) == say(best))
            sentences.append(
                f"{claim} under {names}: {say(best)}, against {say(values[worst])} under {worst}."
            )
    return sentences or ["The runs do not differ in jobs finished, lost work or 95th-percentile waits."]


def outcome_of(run: Run, base: Run | None) -> str:
    """Describe a run's main figures, each beside that of `base` where it differs."""

    def figure(say: Callable[[Run], str]) -> str:
        return f"{say(run)} (base: {say(base)})" if base and say(base) != say(run) else say(run)

    waits = f"95% of jobs wait at most {figure(lambda each: duration(each.pool.wait_p95))}"
    if run.sponsor:
        sponsor = figure(lambda each: duration((each.sponsor or each.pool).wait_p95))
        guests = figure(lambda each: duration((each.guests or each.pool).wait_p95))
        waits = f"95% of the sponsor's jobs wait at most {sponsor}, and of the guests' {guests}"
    lost = f"{figure(lambda each: hours(each.pool.lost_cpu_seconds))} CPU-hours"
    if run.capacity.gpus:
        lost += f" and {figure(lambda each: hours(each.pool.lost_gpu_seconds))} GPU-hours"
    sentences = [
        f"{figure(lambda each: f'{each.pool.completed:,}')} of {run.pool.jobs:,} jobs finish.",
        None if run.pool.wait_p95 is None else f"{waits}.",
        f"Evictions lose {lost}." if run.pool.evictions or (base and base.pool.evictions) else None,
        bottleneck_of(run),
    ]
    return " ".join(filter(None, sentences))


def _within(seconds: float) -> str:
    return f"95% within {duration(seconds)}"
