"""What `tune` prints and writes."""

from attrs import asdict

from negotiator.cli.terminal import one_line
from negotiator.cli.views.table import TableColumn, right, table
from negotiator.model.wording import duration
from negotiator.simulation.report.columns import hours
from negotiator.simulation.tuning.search import Tuning
from negotiator.simulation.tuning.settings import Candidate, Setting, text_of
from negotiator.simulation.tuning.trials import Score, WorkloadPart

_PARTS = {
    WorkloadPart.SEARCHED: "first part, searched",
    WorkloadPart.HELD_OUT: "the rest",
    WorkloadPart.WHOLE: "whole workload",
}


def tuning_lines(tuning: Tuning, bound: float) -> list[str]:
    """The verdict, the given and the tuned policy on each part, and the trade-off."""
    whole, tried = tuning.scores[WorkloadPart.WHOLE], len(tuning.scores[WorkloadPart.SEARCHED])
    shown = {"given": tuning.base}
    if tuning.best is None:
        shortest = duration(min(score.sponsor_wait_p95 for score in whole.values()))
        verdict = (
            f"Nothing meets the bound: under none of the {tried} policies tried do 95% of the sponsor's jobs "
            f"wait at most {duration(bound)}. The shortest such wait is {shortest}."
        )
    else:
        shown["tuned"] = tuning.best
        verdict = (
            f"The best of {tried} policies: {_label(tuning.best)}.\n{_summary(tuning, tuning.best, bound)}"
        )
    by_part = [
        (f"{name}, {_PARTS[part]}", scores[candidate])
        for part, scores in tuning.scores.items()
        for name, candidate in shown.items()
    ]
    trade_off = sorted(
        {*tuning.trade_off, *shown.values()},
        key=lambda each: (whole[each].sponsor_wait_p95, -whole[each].loss, _label(each)),
    )
    lines = [verdict, "", *_table("Policy", by_part), "", "The trade-off, on the whole workload:", ""]
    lines += _table(
        "Settings", [(_label(each) + " *" * (each == tuning.best), whole[each]) for each in trade_off]
    )
    if WorkloadPart.HELD_OUT not in tuning.scores:
        lines += ["", "The sponsor's jobs arrive together, so no part of the workload was held out."]
    if tuning.ran_out_of_time:
        lines += ["", "The search was cut short by its time budget. A larger --time may find more."]
    return lines


def tuned_file(tuning: Tuning, ranking: Setting | None, bound: float, workload: str) -> str | None:
    """Return the policy file for the best settings, or None if nothing meets the bound."""
    if tuning.best is None:
        return None
    heading = f"Written by `negotiator tune` for {one_line(workload)}. Read it on top of the policy."
    comments = [heading, *_summary(tuning, tuning.best, bound).splitlines()]
    settings = text_of((ranking, *tuning.best)) or "# The policy needs no change.\n"
    return "".join(f"# {line}\n" for line in comments) + "\n" + settings


def tuning_json(tuning: Tuning, text: str | None) -> dict[str, object]:
    def by_part(candidate: Candidate) -> dict[str, object]:
        return {part: _score_json(scores[candidate]) for part, scores in tuning.scores.items()}

    whole = tuning.scores[WorkloadPart.WHOLE]
    return {
        "meets_bound": tuning.best is not None,
        "policy": text,
        "tried": len(tuning.scores[WorkloadPart.SEARCHED]),
        "ran_out_of_time": tuning.ran_out_of_time,
        "given": by_part(tuning.base),
        "tuned": None if tuning.best is None else by_part(tuning.best),
        "trade_off": [{"policy": text_of(each), **_score_json(whole[each])} for each in tuning.trade_off],
    }


def _score_json(score: Score) -> dict[str, object]:
    return asdict(score, filter=lambda field, _: field.name != "loss")


def _label(candidate: Candidate) -> str:
    return ", ".join(setting.label for setting in candidate if setting) or "as given"


def _summary(tuning: Tuning, best: Candidate, bound: float) -> str:
    tuned, given = (tuning.scores[WorkloadPart.WHOLE][each] for each in (best, tuning.base))
    return (
        f"95% of the sponsor's jobs wait at most {duration(tuned.sponsor_wait_p95)}; "
        f"the bound is {duration(bound)}.\n"
        f"Evictions lose {hours(tuned.lost_cpu_seconds)} CPU-hours, against {hours(given.lost_cpu_seconds)} "
        "without these settings."
    )


def _table(subject: str, rows: list[tuple[str, Score]]) -> list[str]:
    headings = ["Sponsor's\nwait, 95%", "Guests'\nmean wait", "\nEvictions", "Lost\nCPU-h", "Lost\nGPU-h"]
    shown = len(headings) - (not any(score.lost_gpu_seconds for _, score in rows))

    def cells(score: Score) -> list[str]:
        waits = map(duration, (score.sponsor_wait_p95, score.guest_wait_mean))
        return [*waits, str(score.evictions), hours(score.lost_cpu_seconds), hours(score.lost_gpu_seconds)]

    columns = [TableColumn(f"\n{subject}"), *map(right, headings[:shown])]
    return table(columns, ([name, *cells(score)[:shown]] for name, score in rows), gap="  ")
