"""Passes a user's submit file on as it is written, with the lines added that a gang's members need."""

from collections.abc import Iterator, Sequence

from classads.ad import ClassAd
from classads.nodes import literal
from classads.unparser import unparse
from negotiator.model.gang.exit_rule import exit_rule
from negotiator.model.gang.members import as_member, gang_key, gang_of, role_of
from negotiator.model.gang.variables import (
    ALL_VARIABLES,
    GANG_IS_OVER,
    GANG_MATCH_TEST,
    GANG_OVER_TEST,
    HAS_GANG_MATCH,
    macro,
)
from negotiator.model.jobs import is_parallel
from negotiator.workloads.workload import Additions, QueuedBatch, SubmitSource


def with_gang_lines(source: SubmitSource, additions: Additions) -> str:
    lines = source.text.replace("\r\n", "\n").split("\n")
    while lines and lines[-1].lstrip()[:1] in ("", "#"):  # from a pipe, nothing may follow the last `queue`
        lines.pop()
    if additions.queue is not None:
        lines.append(f"queue {additions.queue}")
    for statement in reversed(source.statements):
        added, location = [*additions.appended, *_gang_lines(statement)], statement.location
        if added and location.file != source.file and additions.queue is None:
            raise location.error(
                "lines cannot be added above a queue statement here", f"move it to {source.file}"
            )
        place = len(lines) - 1 if additions.queue is not None else (location.line or 1) - 1
        lines[place:place] = added
    return "\n".join([*additions.assignments, *lines]) + "\n"


def _gang_lines(statement: QueuedBatch) -> Iterator[str]:
    jobs = [job for job in statement.jobs if gang_key(job) and not is_parallel(job)]
    if not jobs:
        return
    if ALL_VARIABLES not in jobs[0].string("Environment", ""):
        yield from _environment_lines(statement)
    if HAS_GANG_MATCH not in jobs[0]:
        is_in_no_gang = "" if len(jobs) == len(statement.jobs) else " || !isString(GangName)"
        yield f"+{HAS_GANG_MATCH} = {GANG_MATCH_TEST}{is_in_no_gang}"
        yield f"requirements = MY.{HAS_GANG_MATCH} && ($(requirements:true))"
    if GANG_IS_OVER not in str(jobs[0].text("PeriodicRemove")):
        yield f"periodic_remove = {GANG_OVER_TEST} || ($(periodic_remove:false))"
    if "OnExitRemove" not in jobs[0]:
        yield f"on_exit_remove = {_exit_rule(jobs)}"


def _environment_lines(statement: QueuedBatch) -> Iterator[str]:
    stated = statement.environment
    if stated.startswith('"') and stated.endswith('"'):
        own = stated[1:-1]
    elif statement.is_quoted:
        yield f"own_environment = {stated}"
        own = "$SUBSTR(own_environment,1,-1)"
    else:
        items = filter(None, map(str.lstrip, stated.replace("'", "''").replace('"', '""').split(";")))
        own = " ".join(f"'{item}'" for item in items)
    # The empty default after the colon is for any job of the statement that is in no gang.
    yield f'environment = "{own} {macro(ALL_VARIABLES + ":")}"'


def _exit_rule(jobs: Sequence[ClassAd]) -> str:
    roles = {job.string("GangRole"): job for job in jobs}
    rules = {name: exit_rule(as_member(job, role_of(job, gang_of(job)))) for name, job in roles.items()}
    *others, last = (unparse(rule, old=True) for rule in rules.values())
    for name, rule in zip(rules, others, strict=False):
        last = last if rule == last else f"ifThenElse(GangRole =?= {literal(name)}, {rule}, {last})"
    return last
