"""Today's public surface, in the form of `surface.json`. It names no private module or class."""

import inspect
import io
import json
import shlex
from contextlib import redirect_stdout
from enum import Enum

import click
from prometheus_client.parser import text_string_to_metric_families

import classads
import negotiator
import policies
from negotiator.api.messages import (
    PREFIX,
    AssessmentRow,
    Changed,
    ConditionRow,
    EvictionRow,
    ExplanationRow,
    GangRow,
    HolderRow,
    Info,
    MatchRow,
    RivalRow,
    RoleRow,
    StepRow,
    Submitted,
)
from negotiator.cli.exits import ExitStatus
from negotiator.cli.main import program, run
from negotiator.daemon.http.server import ROUTES
from negotiator.model.events import EvictionOutcome
from negotiator.model.gang.state import PlacementPhase
from negotiator.model.plan import Cause, Reason
from negotiator.pools.startd.state import Activity
from policies.catalog import SECTIONS
from tests.released.fixtures import DATA, write_slots

_MESSAGES = {
    "info": Info,
    "submit": Submitted,
    "admit": AssessmentRow,
    "remove, hold, release, prioritize": Changed,
    "why": ExplanationRow,
    "why.funnel": StepRow,
    "why.holders": HolderRow,
    "why.ahead": RivalRow,
    "gangs": GangRow,
    "gangs.roles": RoleRow,
    "gangs.conditions": ConditionRow,
    "matches": MatchRow,
    "evictions": EvictionRow,
}
_JOB = 'Owner = "ann"; Cmd = "/bin/true"; QDate = 1800000000; SimulatedRuntime = 60; RequestMemory = 64'
_SLOT = "Cpus = 1; Memory = 1024; Disk = 10000000; Requirements = true"
_FILES = {
    "job.ad": f"[ {_JOB}; RequestCpus = 1 ]",
    "jobs.ads": f"[ {_JOB}; ClusterId = 1; ProcId = 0; RequestCpus = 1 ]\n"
    f"[ {_JOB}; ClusterId = 2; ProcId = 0; Requirements = false ]",
    "busy.ads": f'[ Name = "a"; {_SLOT}; State = "Claimed"; RemoteUser = "bob@example.org" ]\n'
    f'[ Name = "b"; {_SLOT}; State = "Unclaimed" ]',
    "rivals.ads": f'[ {_JOB}; ClusterId = 2; ProcId = 0; RequestCpus = 1; Owner = "al" ]\n'
    f"[ {_JOB}; ClusterId = 3; ProcId = 0; RequestCpus = 1 ]",
    "trap.conf": "NEGOTIATOR_INTERVALL = 5",
    "trial.conf": "NEGOTIATOR_CONSIDER_PREEMPTION = false",
}
_JSON_COMMANDS = (
    "q -allusers 6.0",
    "q -allusers -analyze 4.0",
    "status slot1@a",
    "userprio -allusers",
    "history 1.0",
    "matches",
    "evictions",
    "evictions -summary",
    "gangs",
    "site",
    "why 4.0",
    "why slot1@b",
    "why 2.0 --slots slots.ads --jobs jobs.ads",
    "why 3.0 --slots busy.ads --jobs rivals.ads",
    "admit job.ad",
    "admit job.ad --site slots.ads",
    "match --slots slots.ads --jobs jobs.ads",
    "check trap.conf --slots slots.ads --jobs jobs.ads",
    "simulate --workload jobs.ads --slots slots.ads",
    "config NEGOTIATOR_CONSIDER_PREEMPTION --policy trial.conf",
    "replay --list",
    "replay reserved-behind-undeclared-duration.cycle.gz",
    "replay evictions-and-guards.cycle.gz",
    "replay evictions-and-guards.cycle.gz --compare trial.conf",
    "replay several-schedds.cycle.gz",
    "submit job.ad --admission off",
)


def commands():
    context = click.Context(program)
    named = {name: program.get_command(context, name) for name in program.list_commands(context)}
    return {name: _command(command) for name, command in {"negotiator": program, **named}.items()}


def _command(command):
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    options = [each for each in command.params if isinstance(each, click.Option)]
    return {
        "arguments": {str(place): _parameter(each) for place, each in enumerate(arguments)},
        "options": {flag: _parameter(each) for each in options for flag in each.opts + each.secondary_opts},
    }


def _parameter(parameter):
    default = parameter.default
    takes = "nothing" if getattr(parameter, "is_flag", False) else parameter.nargs
    return {
        "takes": takes,
        "required": parameter.required,
        "repeats": parameter.multiple,
        # Versions of click differ in how they say that there is no default.
        "default": default if type(default) in (int, float, str) or default is True else None,
        "choices": _present(map(str, getattr(parameter.type, "choices", ()))),
    }


def exit_statuses():
    return {status.name.lower(): status.value for status in ExitStatus}


def routes():
    return {f"{route.method} {PREFIX}{route.path}": True for route in ROUTES}


def messages():
    return {label: _present(message.__annotations__) for label, message in _MESSAGES.items()}


def codes():
    """The words that stand in stored records and in JSON."""
    kinds = {
        "idle reasons": Reason,
        "eviction reasons": Cause,
        "eviction outcomes": EvictionOutcome,
        "gang placements": PlacementPhase,
        "claim activities": Activity,
    }
    return {label: _present(member.value for member in kind) for label, kind in kinds.items()}


def knobs():
    return {knob.name: knob.default for section in SECTIONS.values() for knob in section}


def python():
    packages = {"classads": classads, "policies": policies, "negotiator": negotiator}
    return {
        f"{label}.{name}": _described(getattr(package, name))
        for label, package in packages.items()
        for name in package.__all__
    }


def _described(value):
    if isinstance(value, Enum) or not callable(value):
        return {"value": str(value)}
    if not inspect.isclass(value):
        return {"signature": _signature(value)}
    ours = [base for base in value.__mro__ if base.__module__ not in ("builtins", "typing")]
    names = sorted({name for base in ours for name in vars(base) if not name.startswith("_")})
    members = {name: getattr(value, name) for name in names}
    described = {
        "members": {
            name: {"signature": _signature(it)} if callable(it) else {} for name, it in members.items()
        },
        "is a": _present(
            base.__name__
            for base in (Exception, classads.InputError)
            if issubclass(value, base) and value is not base
        ),
    }
    # A policy comes from `load`, and each new knob changes its constructor.
    if inspect.isfunction(value.__init__) and value is not policies.Policy:
        described["signature"] = _signature(value)
    return described


def _signature(function):
    described = {}
    for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        kind, default = parameter.kind.name.lower(), parameter.default
        text = f"{kind} {place}" if kind.startswith("positional") else kind
        if default is not parameter.empty:
            is_plain = default in (None, ()) or type(default) in (bool, int, float, str)
            text += f" = {default!r}" if is_plain else " = ..."
        described[name] = text
    return described


def metrics(daemon):
    template = '[ MyType = "SlotTemplate"; Name = "cloud"; Cpus = 1; Memory = 1024 ]'
    daemon.client.advertise([classads.ClassAd(template)])
    daemon.wait_for_cycle()
    return {
        family.name: {
            "type": family.type,
            "labels": sorted({label for sample in family.samples for label in sample.labels}),
        }
        for family in text_string_to_metric_families(daemon.client.metrics())
        if family.name.startswith("negotiator_") and not family.name.endswith("_created")
    }


def json_outputs(directory):
    """The fields that each command prints. `directory` is the current one, and a daemon is running."""
    write_slots(directory)
    for name, text in _FILES.items():
        (directory / name).write_text(text + "\n")
    for path in DATA.glob("*.cycle.gz"):
        (directory / path.name).write_bytes(path.read_bytes())
    outputs = {}
    for line in _JSON_COMMANDS:
        with redirect_stdout(io.StringIO()) as out:
            run([*shlex.split(line), "--json"])
        assert out.getvalue(), f"`{line}` printed nothing"
        outputs[line] = _present(sorted(set(_paths(json.loads(out.getvalue())))))
    return outputs


def _paths(value, path=""):
    if isinstance(value, dict):
        for name, part in value.items():
            yield f"{path}.{name}"
            if name != "attributes":  # its keys are a job's own
                yield from _paths(part, f"{path}.{name}")
    elif isinstance(value, list):
        for part in value:
            yield from _paths(part, f"{path}[]")


def _present(names):
    """A set of names as an object, so that it may gain members."""
    return dict.fromkeys(names, True)


WITHOUT_A_DAEMON = {
    "commands": commands,
    "exit statuses": exit_statuses,
    "routes": routes,
    "messages": messages,
    "codes": codes,
    "knobs": knobs,
    "python": python,
}
