"""This machine's NUMA nodes."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import frozen

from classads.ad import ClassAd


@frozen
class Node:
    cpus: tuple[int, ...]
    memory: int  # KB


def detect_nodes(root: Path = Path("/")) -> tuple[Node, ...]:
    """The nodes with CPUs that this process may use, in the kernel's order."""
    allowed = os.sched_getaffinity(0)
    found = sorted(root.glob("sys/devices/system/node/node[0-9]*"), key=lambda path: int(path.name[4:]))
    try:
        nodes = [Node(tuple(sorted(_cpus(path) & allowed)), _memory(path)) for path in found]
    except (OSError, ValueError, IndexError):
        return ()
    return tuple(node for node in nodes if node.cpus)


def shares(nodes: Sequence[Node], resources: Mapping[str, float]) -> list[ClassAd]:
    """Build `NumaNodes` for a slot that is the whole machine, dividing its CPUs and memory as the nodes
    do.
    """
    cpus, memory = sum(len(node.cpus) for node in nodes), sum(node.memory for node in nodes) or 1
    return [
        ClassAd(
            {
                "Cpus": int(resources["Cpus"] * len(node.cpus) // cpus),
                "Memory": int(resources["Memory"] * node.memory // memory),
            }
        )
        for node in nodes
    ]


def cpus_for(slot: ClassAd, nodes: Sequence[Node]) -> list[int]:
    """The CPUs to bind a claim's job to. Empty if the slot's `NumaNodes` do not describe the real nodes."""
    assigned, listed = slot.integer("AssignedNumaNode", -1), slot.get("NumaNodes")
    is_real = isinstance(listed, list) and len(listed) == len(nodes)
    return list(nodes[assigned].cpus) if is_real and 0 <= assigned < len(nodes) else []


def _cpus(node: Path) -> set[int]:
    spans = (span.split("-") for span in (node / "cpulist").read_text().strip().split(",") if span)
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}


def _memory(node: Path) -> int:
    return int((node / "meminfo").read_text().partition("MemTotal:")[2].split()[0])
