"""The expressions that a policy's files set, each with the place where it was written."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from classads.names import CLOCK_ATTRIBUTES, CLOCK_NAMES, names_in
from classads.nodes import Expr, Record, Reference, Select, walk
from classads.scopes import IMPLICIT_NAMES
from policies.config import Config
from policies.knob_types import EXPRESSION
from policies.knobs import Knob, declared
from policies.language.lines import Location
from policies.language.macros import Definition
from policies.language.values import items
from policies.policy import Policy
from policies.startd import SlotRules
from policies.tracing import definitions_behind

SLOT_PREFIX = re.compile(r"SLOT(?:_TYPE_)?[0-9]+_", re.IGNORECASE)
_SCOPES = ("my", "target", "other")


class Mention(NamedTuple):
    """An attribute that an expression reads, and its scope (`my` or `target`) if it names one."""

    name: str
    scope: str | None  # in lower case


@attrs.frozen
class PolicyRule:
    """An expression knob that the policy sets. `definitions` has its own, then those of the macros in it."""

    knob: str  # in upper case, and without a prefix such as `SLOT1_`
    expr: Expr
    definitions: tuple[Definition, ...]

    @property
    def name(self) -> str:
        return self.definitions[0].name

    @property
    def location(self) -> Location:
        return self.definitions[0].location

    def place_of(self, word: str) -> Location:
        """Return where `word` was written, which may be in a macro that the expression uses."""
        pattern = re.compile(rf"(?<!\$\()(?<!\w){re.escape(word)}(?!\w)", re.IGNORECASE)
        for definition in self.definitions:
            if found := pattern.search(definition.text):
                place = definition.location
                on_line = pattern.search(place.source_line or "", (place.column or 1) - 1)
                return place.shifted(on_line.start() + 1 - (place.column or 1) if on_line else found.start())
        return self.location


def rules_of(policy: Policy) -> list[PolicyRule]:
    """Return the expressions that the policy sets: the negotiator's, then the slots'."""
    rules = list(_rules(policy.config, Policy))
    if isinstance(policy.startd_config, Config):
        rules += [rule for rule in _rules(policy.startd_config, SlotRules) if rule not in rules]
    return rules


def knobs_set(config: Config, holder: type) -> Iterator[tuple[Knob[object], str]]:
    """Yield each knob of `holder` that is set, once for each slot prefix (such as `SLOT1_`) that it has."""
    names = config.names() if holder is SlotRules else ()
    prefixes = sorted({found[0].upper() for name in names if (found := SLOT_PREFIX.match(name))})
    for knob in declared(holder).values():
        yield from ((knob, prefix) for prefix in ("", *prefixes) if config.is_set(prefix + knob.name))


def published(policy: Policy) -> set[str]:
    """Return the attributes that the policy adds to ads, in lower case."""
    config = policy.startd_config if isinstance(policy.startd_config, Config) else policy.config
    names = [name.lower() for name in config.names()]
    lists = [name for name in names if name.endswith(("_attrs", "_exprs"))]
    resources = [name.rpartition("_")[2] for name in names if name.startswith("machine_resource_")]
    of_resources = ("", "request", "total", "totalslot", "assigned", "available", "child")
    return {
        *(item.lower().lstrip("+") for name in lists for item in items(config.lookup(name) or "")),
        *(prefix + resource for resource in resources for prefix in of_resources),
    }


def mentions(expr: Expr) -> list[Mention]:
    """Return the attributes that an expression reads from the slot or the job."""
    nodes = list(walk(expr))
    local = {name.lower() for node in nodes if isinstance(node, Record) for name in node.names}
    found = []
    for node in nodes:
        if isinstance(node, Select) and isinstance(node.base, Reference) and node.base.key in _SCOPES:
            found.append(Mention(node.name, node.base.key))
        elif isinstance(node, Reference) and node.key not in {*local, *_SCOPES, *IMPLICIT_NAMES}:
            found.append(Mention(node.name, None))
    return found


def reads_clock(expr: Expr) -> bool:
    return not (CLOCK_NAMES | CLOCK_ATTRIBUTES).isdisjoint(names_in(expr))


def _rules(config: Config, holder: type) -> Iterator[PolicyRule]:
    for knob, prefix in knobs_set(config, holder):
        if knob.kind.description == EXPRESSION.description:
            expr = knob.read(config, prefixes=[prefix])
            if isinstance(expr, Expr):
                yield PolicyRule(
                    knob.name.upper(), expr, tuple(definitions_behind(config, prefix + knob.name))
                )
