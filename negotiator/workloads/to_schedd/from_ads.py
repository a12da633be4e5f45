"""Writes job and gang ads as a submit file with a single `queue` statement, as a pipe requires."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.ad import gang_name, is_gang_ad
from negotiator.model.gang.members import as_member, expand, gang_key, gang_of, role_of
from negotiator.workloads.to_schedd.commands import CLUSTER, NEUTRAL, commands_of, has_line_break

_PLAIN_CELL = re.compile(r"[^\s,#)][^\s,]*")


def jobs_of(ads: Sequence[ClassAd], cwd: Path) -> list[ClassAd]:
    """Return the jobs as one cluster, each with all that it inherits from its gang."""
    if not ads:
        raise InputError(
            "there is no job to submit", fix="give a job ad, a gang ad, a submit file or a workload"
        )
    names = [gang_name(ad) for ad in ads if is_gang_ad(ad)]
    if len(set(names)) < len(names):
        raise InputError("two of its gangs have the same name", fix="rename one, or submit them one by one")
    jobs = []
    for ad in ads:
        own = {"Iwd": str(cwd / ad.string("Iwd", "")), "ClusterId": CLUSTER}
        if is_gang_ad(ad) and "Name" not in ad and len(names) > 1:
            own["Name"] = gang_name(ad)
        jobs += expand(ad.updated(own))
    members = (as_member(job, role_of(job, gang_of(job))) if gang_key(job) else job for job in jobs)
    return [job.updated({"ProcId": proc}) for proc, job in enumerate(members)]


def submit_file(jobs: Sequence[ClassAd], appended: Sequence[str]) -> str:
    """A command in which the jobs differ takes its value from a table that has a row for each job."""
    line_breaks = any(map(has_line_break, jobs))
    each = [commands_of(job, line_breaks=line_breaks) for job in jobs]
    lines, columns = list[str](), dict[str, list[str]]()
    for command in {name.lower(): name for commands in each for name in commands}.values():
        values = [_value(command, commands) for commands in each]
        if len(set(values)) == 1:
            lines.append(f"{command} = {values[0]}")
        else:
            column = f"own_{command.removeprefix('+').lower()}" + "_attribute" * (command[0] == "+")
            macros = _macros(column, values)
            lines += [*(f"{name} = {text}" for text, name in macros.items()), f"{command} = $({column})"]
            columns[column] = [f"$({macros[text]})" if text in macros else text for text in values]
    return "\n".join([*lines, *appended, *_queue(columns, len(jobs))]) + "\n"


def _value(command: str, commands: Mapping[str, str]) -> str:
    if command in commands:
        return commands[command]
    if (same := next((name for name in commands if name.lower() == command.lower()), None)) is not None:
        return commands[same]
    if command == "+Cmd":  # another job runs its image's own command, and must not inherit this one's
        return '"' + commands["executable"].replace('"', '\\"') + '"'
    if command[0] == "+":
        return "undefined"
    if command in NEUTRAL or command.startswith("request_"):
        return NEUTRAL.get(command, "0")
    raise InputError(f"only some of its jobs have {command}", fix="give it to all, or submit them separately")


def _macros(column: str, values: Sequence[str]) -> dict[str, str]:
    """Name each value that cannot stand in a table."""
    long = (text for text in dict.fromkeys(values) if not _PLAIN_CELL.fullmatch(text))
    return {text: f"{column}_{number}" for number, text in enumerate(long)}


def _queue(columns: Mapping[str, Sequence[str]], count: int) -> Iterator[str]:
    if not columns:
        yield f"queue {count}"
        return
    yield f"queue {', '.join(columns)} from ("
    yield from ("  " + " ".join(row) for row in zip(*columns.values(), strict=True))
    yield ")"
