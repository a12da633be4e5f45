"""What `admit`, `why` and `q -analyze` print."""

from collections.abc import Iterator, Sequence

from negotiator.api.messages import AssessmentRow, ExplanationRow
from negotiator.cli.terminal import one_line
from negotiator.cli.views.table import plain_table


def assessment_lines(assessment: AssessmentRow) -> list[str]:
    first, *more = assessment["reasons"] or [""]
    lines = [f"{assessment['verdict']}: {first}", *(f"  {reason}" for reason in more)]
    return list(map(one_line, [*lines, *(f"  fix: {fix}" for fix in assessment["fixes"])]))


def explanation_lines(about: ExplanationRow, *, with_requirements: bool = False) -> Iterator[str]:
    yield one_line(about["summary"])
    if with_requirements and about["requirements"]:
        yield from _section(
            f"The Requirements expression for {about['kind']} {about['name']} is", [about["requirements"]]
        )
        yield from _section("It defines", [f"{name} = {text}" for name, text in about["attributes"].items()])
    yield from _section("", about["notes"])
    steps = [[step["alone"], step["removed"], step["left"], step["rule"]] for step in about["funnel"]]
    if about["kind"] == "slot":
        yield from _table("Waiting jobs:", "REMOVED LEFT RULE", [step[1:] for step in steps])
    else:
        yield from _table("Slots:", "ALONE REMOVED LEFT RULE", steps)
    conflicts = ["  and  ".join(clauses) for clauses in about["conflicts"]]
    yield from _section("Clauses that conflict, as no slot meets them together:", conflicts)
    holders = [[holder["submitter"], holder["jobs"]] for holder in about["holders"]]
    yield from _table("The slots that suit it are held by:", "SUBMITTER JOBS", holders)
    ahead = [[rival["submitter"], rival["jobs"], rival["why"]] for rival in about["ahead"]]
    yield from _table("Ahead of it:", "SUBMITTER JOBS WHY", ahead)
    yield from _section("Any one of these would give a match:", about["fixes"])


def _table(title: str, headings: str, rows: Sequence[Sequence[object]]) -> list[str]:
    return _section(title, plain_table(headings, rows) if rows else [])


def _section(title: str, lines: Sequence[str]) -> list[str]:
    indent = "  " if title else ""
    return ["", *filter(None, [title]), *(indent + one_line(line) for line in lines)] if lines else []
