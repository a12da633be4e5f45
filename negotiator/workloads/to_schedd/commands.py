"""The submit commands that make `condor_submit` queue a job with a given ad."""

import math
import os
import re

from classads.ad import ClassAd
from classads.errors import InputError
from classads.nodes import Expr, ListExpr, Record, literal, record
from classads.parser import parse
from classads.unparser import unparse
from negotiator.model.gang.exit_rule import exit_rule
from negotiator.model.gang.members import gang_key
from negotiator.model.gang.probe import READINESS_PROBE
from negotiator.model.gang.variables import (
    ALL_VARIABLES,
    GANG_MATCH_TEST,
    GANG_OVER_TEST,
    HAS_GANG_MATCH,
    macro,
)
from negotiator.model.jobs import JobStatus, Universe
from negotiator.workloads import command_line
from negotiator.workloads.submit.settings import SETTINGS

CLUSTER = 2_147_480_007
"""The `ClusterId` with which to evaluate the ads. It is written as `$(ClusterId)`."""

# For a command that only some jobs have, the value that does nothing. An empty one would not: the jobs of a
# cluster inherit from the first.
NEUTRAL = {
    **dict.fromkeys(("requirements", "require_gpus", "on_exit_remove"), "true"),
    **dict.fromkeys(
        ("hold", "periodic_remove", "transfer_executable", "docker_override_entrypoint"), "false"
    ),
    "executable": "",
    "rank": "0",
    "request_cpus": "1",
    "request_memory": "128",
    "request_disk": "1048576",
}

_PATHS = {"input": "In", "output": "Out", "error": "Err"}
_TEXTS = {
    "log": "UserLog",
    "container_image": "ContainerImage",
    "docker_image": "DockerImage",
    "should_transfer_files": "ShouldTransferFiles",
    "when_to_transfer_output": "WhenToTransferOutput",
    "transfer_input_files": "TransferInput",
    "transfer_output_files": "TransferOutput",
}
_EXPRESSIONS = {
    command: SETTINGS[command].attribute for command in ("rank", "on_exit_remove", "periodic_remove")
} | {
    "requirements": "Requirements",
    "require_gpus": "RequireGPUs",
}
_LAUNCHING = ("Cmd", "Args", "Arguments", "Env", "Environment", "Iwd", "TransferExecutable", *_PATHS.values())
_THE_SCHEDDS = [
    "MyType",
    "TargetType",
    "ClusterId",
    "ProcId",
    "Owner",
    "User",
    "JobStatus",
    "JobUniverse",
    "QDate",
    "GlobalJobId",
    "EnteredCurrentStatus",
    "HoldReason",
    "HoldReasonCode",
]
_REQUEST = re.compile(r"request([a-z0-9]\w+)", re.IGNORECASE | re.ASCII)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_DOLLARS = re.compile(r"(?<!\$)\$++(?=\w{0,64}\()")
_LINE_BREAK = re.compile(r"([\r\n])")


def has_line_break(job: ClassAd) -> bool:
    return any(_LINE_BREAK.search(job.string(name, "")) for name in ("Arguments", "Environment", "Env"))


def commands_of(job: ClassAd, *, line_breaks: bool) -> dict[str, str]:
    """Return the text of each command. With `line_breaks`, the arguments and environment may have some."""
    if job.integer("JobUniverse", Universe.VANILLA) != Universe.VANILLA:
        raise InputError("only vanilla jobs can be sent as ads", fix="describe the job in a submit file")
    is_member = gang_key(job) is not None
    if is_member:
        guard = {HAS_GANG_MATCH: parse(GANG_MATCH_TEST), "Requirements": _guarded(job.expr("Requirements"))}
        removal = parse(f"{GANG_OVER_TEST} || ({job.expr('PeriodicRemove') or 'false'})")
        job = job.updated({"OnExitRemove": exit_rule(job), "PeriodicRemove": removal, **guard})
    if isinstance(carried := job.expr("Gang"), Record):
        job = job.updated({"Gang": _without_launching(carried)})
    variables = command_line.environment(job) | ({macro(ALL_VARIABLES): ""} if is_member else {})
    words = {
        "Arguments": command_line.join_words(command_line.arguments(job)),
        "Environment": command_line.join_variables(variables),
    }
    commands = _program(job, is_member)
    if line_breaks:
        commands |= {f"+{name}": _with_line_breaks(text) for name, text in words.items()}
    else:
        commands |= {name.lower(): '"' + text.replace('"', '""') + '"' for name, text in words.items()}
    commands |= _requests(job)
    commands |= {command: job.string(name) or os.devnull for command, name in _PATHS.items()}
    commands |= {command: text for command, name in _TEXTS.items() if (text := job.string(name))}
    commands |= {command: _old(expr) for command, name in _EXPRESSIONS.items() if (expr := job.expr(name))}
    if job.integer("JobStatus") == JobStatus.HELD:
        commands["hold"] = "true"
    others = job.without(
        *_LAUNCHING, *_TEXTS.values(), *_EXPRESSIONS.values(), *_THE_SCHEDDS, READINESS_PROBE
    )
    commands |= {f"+{it.name}": _old(it.expr) for it in others.entries if not _REQUEST.fullmatch(it.name)}
    for command, text in commands.items():
        if not _NAME.fullmatch(command.removeprefix("+")) or _LINE_BREAK.search(text) or text.endswith("\\"):
            raise InputError(
                f"{command[:80]!r} cannot be written in a submit file", fix="rename or reword it"
            )
    return {command: _escaped(text) for command, text in commands.items()}


def _guarded(requirements: Expr | None) -> Expr:
    guard = parse(f"MY.{HAS_GANG_MATCH}")
    return guard if requirements in (None, literal(True)) else parse(f"{guard} && ({requirements})")


def _program(job: ClassAd, is_member: bool) -> dict[str, str]:
    program, folder = job.string("Cmd"), job.string("Iwd", "")
    commands = {"initialdir": folder}
    if in_container := "ContainerImage" in job or "DockerImage" in job:
        commands |= {"docker_network_type": "host"} if is_member else {}
        commands |= {"docker_override_entrypoint": "true"} if program else {"+Cmd": '""'}
    elif not program:
        raise InputError("a job has no Cmd", fix="say what it runs")
    if program:
        path = program if in_container else os.path.normpath(os.path.join(folder, program))
        # The user's own program travels with the job. One of the system's is expected to be there.
        is_own = not in_container and path.startswith(folder.rstrip("/") + "/")
        commands["executable"] = path
        commands["transfer_executable"] = str(job.flag("TransferExecutable", is_own)).lower()
    return commands


def _with_line_breaks(text: str) -> str:
    """A submit file cannot hold a line break, but it can hold an expression that makes one."""
    parts = (
        f"eval({_old(literal(str(literal(part))))})" if place % 2 else _old(literal(part))
        for place, part in enumerate(_LINE_BREAK.split(text))
    )
    return f"strcat({', '.join(parts)})"


def _requests(job: ClassAd) -> dict[str, str]:
    """Return the `request_*` commands.

    A startd gives out only whole, positive amounts. So a fraction is rounded up, and a request of 0 is left
    out so that the defaults apply.
    """
    commands = {}
    for entry in job.without("RequestPods").entries:
        if (request := _REQUEST.fullmatch(entry.name)) and entry.value != 0:
            is_fraction = isinstance(entry.value, float) and math.isfinite(entry.value)
            amount = literal(math.ceil(job.number(entry.key, 0))) if is_fraction else entry.expr
            commands[f"request_{request[1].lower()}"] = _old(amount)
    return commands


def _without_launching(gang: Expr) -> Expr:
    """Return a gang ad without the attributes that each member's own ad has, such as its requests."""
    if isinstance(gang, ListExpr):
        return ListExpr(tuple(map(_without_launching, gang.items)))
    if not isinstance(gang, Record):
        return gang
    unused = {name.lower() for name in (*_LAUNCHING, *_TEXTS.values(), *_THE_SCHEDDS, READINESS_PROBE)}
    unused |= {"requirements", "rank", *(name.lower() for name in gang.names if _REQUEST.fullmatch(name))}
    pairs = ((name, value) for name, value in zip(gang.names, gang.values, strict=True))
    kept = [(name, value) for name, value in pairs if name.lower() not in unused]
    return record([(name, _without_launching(it) if name.lower() == "roles" else it) for name, it in kept])


def _old(expr: Expr) -> str:
    return unparse(expr, old=True)


def _escaped(text: str) -> str:
    """Keep `condor_submit` from expanding anything but the cluster's id. It leaves `$$()` to the schedd."""

    def escaped(found: re.Match[str]) -> str:
        kept = "$$" if len(found[0]) > 1 and text[found.end()] == "(" else ""
        return "$(DOLLAR)" * (len(found[0]) - len(kept)) + kept

    return _DOLLARS.sub(escaped, text).replace(str(CLUSTER), "$(ClusterId)")
