"""How a job is started: its arguments, environment and standard streams."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from classads.errors import InputError
from negotiator.workloads import command_line
from negotiator.workloads.submit.commands import NODE_MARK, JobAttributes, SubmitCommands
from negotiator.workloads.workload import SubmitContext
from policies.knob_types import KnobType
from policies.language.values import BadValue, items

_INITIAL_DIRECTORY = ("initialdir", "initial_dir", "iwd")
_STREAMS = {"In": ("input", "stdin"), "Out": ("output", "stdout"), "Err": ("error", "stderr")}
_DOUBLE_QUOTED = re.compile(r'"((?>[^"]|"")*+)"')
_ALL_OR_NONE = {"true": "*", "1": "*", "yes": "*", "false": "", "0": "", "no": ""}


def launch_attributes(commands: SubmitCommands, context: SubmitContext) -> JobAttributes:
    directory = initial_directory(commands, context)
    job: JobAttributes = {"Iwd": directory, **_arguments(commands)}
    job["Environment"] = command_line.join_variables(_environment(commands, context.environment))
    job |= {attribute: commands.text(*names) or os.devnull for attribute, names in _STREAMS.items()}
    if log := commands.text("log", "UserLog"):
        job["UserLog"] = os.path.normpath(os.path.join(directory, log))
    if context.check_files:
        _check_files(commands, directory, str(job["In"]))
    return job


def initial_directory(commands: SubmitCommands, context: SubmitContext) -> str:
    return os.path.normpath(os.path.join(context.cwd, commands.text(*_INITIAL_DIRECTORY) or ""))


def _check_files(commands: SubmitCommands, directory: str, stdin: str) -> None:
    if not os.path.isdir(directory):
        raise commands.error(f"the folder {directory} does not exist", "create it", *_INITIAL_DIRECTORY)
    path = os.path.join(directory, stdin)
    if NODE_MARK not in path and not os.path.exists(path):
        raise commands.error(
            f"the input {path} does not exist", "paths start from initialdir", *_STREAMS["In"]
        )


def _arguments(commands: SubmitCommands) -> Mapping[str, str]:
    if script := commands.text("shell"):
        return {"Arguments": command_line.join_words(["-c", script])}
    return commands.value(_ARGUMENTS, "arguments", "args") or {"Arguments": ""}


def _environment(commands: SubmitCommands, own: Mapping[str, str]) -> dict[str, str]:
    wanted = commands.text("getenv", "get_env") or ""
    patterns = items(_ALL_OR_NONE.get(wanted.lower(), wanted).replace(";", " ").lower())
    refused = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    allowed = [pattern for pattern in patterns if not pattern.startswith("!")] or ["*"]
    copied = {
        name: own[name]
        for name in (own if patterns else ())
        if _any_match(name, allowed) and not _any_match(name, refused)
    }
    return copied | (commands.value(_ENVIRONMENT, "environment", "env") or {})


def _any_match(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern) for pattern in patterns)


def _parse_arguments(text: str) -> dict[str, str]:
    if text.startswith('"'):
        return {"Arguments": command_line.join_words(_quoted_words(text))}
    if bare := re.search(r'(?<!\\)"', text):
        raise BadValue(
            "a double quote stands among unquoted arguments",
            "put all the arguments in double quotes, and one that has spaces in single quotes",
            bare.start(),
        )
    return {"Args": " ".join(text.replace('\\"', '"').split())}


def _parse_environment(text: str) -> dict[str, str]:
    try:
        return command_line.variables(_quoted_words(text) if text.startswith('"') else text.split(";"))
    except InputError as error:
        raise BadValue(error.cause, error.fix) from None


def _quoted_words(text: str) -> list[str]:
    match = _DOUBLE_QUOTED.fullmatch(text)
    if match is None:
        raise BadValue("the double quotes must enclose the whole value", 'inside them, write "" for a quote')
    try:
        return command_line.split_words(match[1].replace('""', '"'))
    except InputError as error:
        raise BadValue(error.cause, error.fix) from None


_ARGUMENTS = KnobType("arguments", _parse_arguments)
_ENVIRONMENT = KnobType("environment", _parse_environment)
