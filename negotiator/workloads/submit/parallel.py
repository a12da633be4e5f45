"""Turns the parallel-universe jobs of a cluster into one gang, with a job for each node."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from classads.ad import ClassAd
from classads.nodes import literal
from negotiator.model.gang.members import gang_of
from negotiator.model.jobs import is_parallel
from negotiator.workloads.submit.commands import NODE_MARK, JobAttributes, SubmitCommands
from policies.knob_types import integer

_NODE_COUNT = ("machine_count", "node_count", "MachineCount", "NodeCount")


def host_attributes(commands: SubmitCommands, *, is_parallel: bool) -> JobAttributes:
    count = commands.value(integer(1, 2**31), *_NODE_COUNT) if is_parallel else 1
    if count is None:
        raise commands.error("a parallel job needs a machine_count", "add machine_count = N", "universe")
    return {"MinHosts": count, "MaxHosts": count}


def node_count(job: ClassAd) -> int:
    return max(job.integer("MaxHosts", 1), 1) if is_parallel(job) else 1


def with_nodes_as_gang(jobs: Sequence[ClassAd]) -> list[ClassAd]:
    """Replace each parallel job by a gang role named after its ProcId, and renumber all jobs."""
    parallel = list(filter(is_parallel, jobs))
    if not parallel:
        return list(jobs)
    name = parallel[0].string("GangName") or f"parallel-{parallel[0].integer('ClusterId')}"
    roles = [ClassAd({"Name": _role(job), "Replicas": node_count(job)}) for job in parallel]
    gang = {"GangName": name, "Gang": literal(ClassAd({"Name": name, "Roles": roles}))}
    gang_of(ClassAd(gang))  # refuses a gang that is past the limits
    ads = [*_members(parallel, gang), *(job for job in jobs if not is_parallel(job))]
    return [ad.updated({"ProcId": proc}) for proc, ad in enumerate(ads)]


def _members(jobs: Sequence[ClassAd], gang: dict[str, object]) -> Iterator[ClassAd]:
    node = 0
    for job in jobs:
        marked = {e.name: e.value for e in job.entries if isinstance(e.value, str) and NODE_MARK in e.value}
        member = job.updated({**gang, "GangRole": _role(job)})
        for index in range(node_count(job)):
            own = {name: text.replace(NODE_MARK, str(node)) for name, text in marked.items()}
            yield member.updated({**own, "GangIndex": index, "Node": node})
            node += 1


def _role(job: ClassAd) -> str:
    return f"proc{job.integer('ProcId')}"
