"""The knobs that say how Kubernetes manifests are read."""

import re

import attrs

from classads.nodes import Expr
from policies.config import Config
from policies.knob_types import BOOLEAN, EXPRESSION, TEXT, KnobType, optional
from policies.knobs import declared, knob, read_fields
from policies.language.values import BadValue, items, quoted
from policies.policy import Policy
from policies.startd import SlotRules

_PAIR = re.compile(r"([\w-]+)=([\w./-]+)", re.ASCII)
_ALSO_READ = ("CONCURRENCY_LIMIT_DEFAULT", "NEGOTIATOR_PRE_JOB_RANK", "UID_DOMAIN")


def _levels(text: str) -> tuple[tuple[str, str], ...]:
    levels = []
    for item in items(re.sub(r"\s*=\s*", "=", text)):
        pair = _PAIR.fullmatch(item)
        if not pair:
            raise BadValue(f"{quoted(item)} maps no level", "write, say, rack=example.com/rack")
        levels.append((pair[1].lower(), pair[2]))
    return tuple(levels)


@attrs.frozen(kw_only=True)
class ManifestKnobs:
    manifest_operator_gangs: bool = knob(
        BOOLEAN,
        "false",
        "Whether every Kubeflow job and SparkApplication is a gang, even if it does not ask.",
    )
    manifest_topology_levels: tuple[tuple[str, str], ...] = knob(
        KnobType("list of level=label", _levels, may_be_empty=True),
        "",
        "The label from which a Node gets each level's attribute: `rack=example.com/rack` gives `Rack`.",
    )
    manifest_network_level: str = knob(TEXT, "rack", "The level within which a network pack group is kept.")
    priority_classes: Expr | None = knob(
        optional(EXPRESSION),
        "",
        "An ad of the value of each priority class. `POLICY : PriorityClasses` sets it.",
    )

    @classmethod
    def read(cls, config: Config) -> "ManifestKnobs":
        return cls(**read_fields(cls, config))


def manifest_knobs(policy: Policy) -> dict[str, str]:
    """Return the text of the knobs needed to read a manifest, for a daemon to hand to its clients."""
    ManifestKnobs.read(policy.config)  # a fault is reported here, where its file and line are known
    names = [found.name for found in declared(ManifestKnobs).values()]
    knobs = {name: policy.lookup(name) for name in (*names, *_ALSO_READ) if policy.is_set(name)}
    rules = (found.name for found in declared(SlotRules).values())
    knobs |= {name: policy.lookup(name, "STARTD") for name in rules}
    return {name: text or "" for name, text in knobs.items()}
