"""Loads a policy in spite of bad values, so that `check` can report all of them at once."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import attrs

from classads.errors import InputError
from classads.spelling import nearest
from policies import catalog
from policies.accountant import AccountantKnobs
from policies.config import Config
from policies.groups import GroupConfig
from policies.knobs import Knob, declared
from policies.language.lines import Location
from policies.language.macros import Definition
from policies.language.values import items
from policies.lint.findings import PolicyFinding, misspelling
from policies.lint.rules import knobs_set
from policies.loading import read_config
from policies.policy import Policy
from policies.real_pool import PoolKnobs
from policies.startd import MACHINE_KNOBS, SlotRules
from policies.tracing import definitions_behind

_PLAIN_REFERENCE = re.compile(r"(?<!\$)\$\(([A-Za-z_][\w.]*)\)")
_PLACED_WARNING = re.compile(
    r"(?P<file>.*?), line (?P<line>[0-9]+)(?:, use [^:]*:?[^:]*)?: (?P<message>.*)", re.S
)

_Setting = tuple[Knob[object], str, str]  # a knob, the member of its family, and its prefix


def load_leniently(paths: Sequence[str], allow_commands: bool) -> tuple[Policy | None, list[PolicyFinding]]:
    """Return the policy, with each bad knob at its default, and the findings.

    The policy is None if a file cannot be parsed to its end.
    """
    findings: list[PolicyFinding] = []
    try:
        negotiator, startd = (
            read_config(*paths, subsystem=subsystem, allow_commands=allow_commands)
            for subsystem in ("NEGOTIATOR", "STARTD")
        )
        policy = Policy.from_configs(
            _mended(negotiator, list(_of_negotiator(negotiator)), findings),
            _mended(startd, list(_of_startd(startd)), findings),
        )
    except InputError as error:
        return None, [*findings, PolicyFinding.of_error(error)]
    return policy, [*findings, *map(_from_warning, policy.warnings)]


def _of_negotiator(config: Config) -> Iterator[_Setting]:
    for holder in (Policy, PoolKnobs, AccountantKnobs):
        yield from ((knob, "", prefix) for knob, prefix in knobs_set(config, holder))
    for family in declared(GroupConfig).values():
        groups = {name.lower() for name in items(config.lookup("GROUP_NAMES") or "")}
        yield from ((family, member, "") for member in family.members(config) if member.lower() in groups)


def _of_startd(config: Config) -> Iterator[_Setting]:
    yield from ((knob, "", prefix) for knob, prefix in knobs_set(config, SlotRules))
    for knob in MACHINE_KNOBS:
        if "<n>" in knob.name:
            yield from ((knob, member, "") for member in knob.members(config) if member.isdecimal())
        elif config.is_set(knob.name):
            yield knob, "", ""


def _mended(config: Config, settings: Sequence[_Setting], findings: list[PolicyFinding]) -> Config:
    definitions = dict(config.definitions)
    for knob, member, prefix in settings:
        name = prefix + knob.spelled(member)
        try:
            knob.read(config, member, [prefix])
        except InputError as error:
            findings.append(PolicyFinding.of_error(error))
            for key in (name, f"{config.subsystem}.{name}"):
                definitions.pop(key.lower(), None)
        if not knob.name.endswith("_ATTRS"):  # such lists are built up from macros that may well be unset
            for definition in definitions_behind(config, name):
                findings += _unset_macros(config, definition)
    return attrs.evolve(config, definitions=definitions)


def _unset_macros(config: Config, definition: Definition) -> Iterator[PolicyFinding]:
    for found in _PLAIN_REFERENCE.finditer(definition.text):
        name = found[1]
        if config.definition(name) or name.upper() == "DOLLAR":
            continue
        place = definition.location.shifted(found.start(1))
        message = f"the macro {name} is not set, so $({name}) in {definition.name} is empty"
        others = [other for other in config.names() if other != definition.name]
        if meant := nearest(name, [*others, *map(str.upper, catalog.defaults())]):
            yield misspelling("unset-macro", place, message, meant)
        else:
            yield PolicyFinding(
                "unset-macro", place, message, f"set {name}, or give a default: $({name}:value)"
            )


def _from_warning(warning: str) -> PolicyFinding:
    if placed := _PLACED_WARNING.fullmatch(warning):
        return PolicyFinding("loading", Location(placed["file"], int(placed["line"])), placed["message"])
    return PolicyFinding("loading", Location("<policy>"), warning)
