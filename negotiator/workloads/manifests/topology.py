"""Maps topology levels, such as `rack`, to slot attributes (`Rack`) and to the Node labels that supply
them.
"""

import re
from collections.abc import Mapping

from classads.nodes import Expr
from negotiator.workloads.manifests.expressions import identifier, target
from negotiator.workloads.manifests.manifest import Manifest
from negotiator.workloads.manifests.selectors import MACHINE, domain_of

WIDEST_FIRST = ("region", "zone", "datacenter", "block", "rack", "host", "numa")
_WITHIN_A_MACHINE = ("host", "numa")
_NAMED_FOR_A_LEVEL = re.compile(r"(?:.*/)?(?:topology-)?(region|zone|datacenter|block|rack)(?:-id)?")


def domain_at(level: str, manifest: Manifest) -> Expr:
    """Return the `By` expression that identifies a slot's domain at this level."""
    if label := _levels_in(manifest).get(level):
        return domain_of(label)
    return MACHINE if level in _WITHIN_A_MACHINE else target(_attribute(level))


def level_attributes(labels: Mapping[str, str], manifest: Manifest) -> dict[str, str]:
    """Return a Node's attribute for each level.

    A level that neither the policy nor the file maps is taken from a label named after it, preferably the
    standard one.
    """
    standard_last = sorted(labels, key=lambda key: (key.startswith("topology.kubernetes.io/"), key))
    guessed = {found[1]: found[0] for found in map(_NAMED_FOR_A_LEVEL.fullmatch, standard_last) if found}
    levels = guessed | dict(manifest.knobs.manifest_topology_levels) | _levels_in(manifest)
    return {_attribute(level): labels[key] for level, key in levels.items() if key in labels}


def _levels_in(manifest: Manifest) -> dict[str, str]:
    topologies = (*manifest.all("clustertopology"), *manifest.all("clustertopologybinding"))
    levels = (level for topology in topologies for level in topology.spec["levels"].items())
    return {level["domain"].text().lower(): level["key"].text() for level in levels}


def _attribute(level: str) -> str:
    return identifier(level).capitalize()
