"""A pod may go exactly where kube-scheduler 1.34 let it go. `record.py` made the answers.

Every tenth cluster is tried, or all of them with NEGOTIATOR_LONG=1.
"""

import gzip
import json
import os
from collections import Counter

import pytest

from classads.parser import parse
from negotiator.advice.admission import Verdict, assess
from negotiator.model.gang.members import expand
from negotiator.model.snapshot import Snapshot
from negotiator.workloads.manifests.expressions import all_of
from policies.admission import Admission
from policies.loading import load_text
from tests.cycle.scenario import NOW, decide
from tests.shared import DATA
from tests.workloads.manifests.scenario import machine, thing

LINES = gzip.decompress((DATA / "workloads/kube-scheduler.jsonl.gz").read_bytes()).splitlines()
CASES = [json.loads(line) for line in LINES[:: 1 if os.environ.get("NEGOTIATOR_LONG") == "1" else 10]]
GROUPS = [case for case in CASES if "group" in case]


def seed_of(case):
    return case["seed"]


def as_list(objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})


@pytest.mark.parametrize("case", CASES, ids=seed_of)
def test_a_pod_may_go_to_the_same_nodes(cluster, case):
    slots = cluster.slots(as_list(case["cluster"]))
    names = [each["metadata"]["name"] for each in case["cluster"] if each["kind"] == "Node"]
    for pod, allowed in case["pods"]:
        workload = cluster.read(as_list([pod]), slots=lambda: slots)
        (job,) = workload.ads
        on_each = [
            job.updated({"ProcId": n, "Requirements": all_of([job.expr("Requirements"), is_there])})
            for n, is_there in enumerate(parse(f'TARGET.Machine == "{name}"') for name in names)
        ]
        found = sorted(map(machine, decide(slots, on_each).matches))
        assert (found, workload.warnings) == (allowed, ()), pod


def templates_of(group):
    return [
        {"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]} for pod in group["templates"]
    ]


def in_namespace(objects):
    for each in objects:
        each["metadata"]["namespace"] = "red"
    return as_list(objects)


def placed(cluster, slots, source):
    """The placement as the recorded ones are written, the jobs, and the warnings."""
    workload = cluster.read(source, slots=lambda: slots)
    jobs = [job for ad in workload.ads for job in expand(ad)]
    roles = {
        f"{job['ClusterId']}.{job['ProcId']}": job.get("GangRole", job.get("ReplicaType")) for job in jobs
    }
    matches = decide(slots, workload.ads).matches
    return sorted([int(roles[match.job][1]), machine(match)] for match in matches), jobs, workload.warnings


@pytest.mark.parametrize("case", GROUPS, ids=seed_of)
def test_deployments_end_where_some_order_of_arrival_ends(cluster, case, record_property):
    group, slots = case["group"], cluster.slots(as_list(case["cluster"]))
    deployments = [
        thing("Deployment", f"t{n}", {"replicas": group["replicas"][n], "template": template})
        for n, template in enumerate(templates_of(group))
    ]
    placement, _, warnings = placed(cluster, slots, in_namespace(deployments))
    agrees = [placement, True] in group["reached"]
    record_property("agrees", agrees)
    assert agrees or warnings, (placement, group["reached"])


@pytest.mark.parametrize("case", GROUPS, ids=seed_of)
def test_a_gang_starts_if_some_order_of_arrival_places_it_whole(cluster, case, record_property):
    group, slots = case["group"], cluster.slots(as_list(case["cluster"]))
    tasks = [
        {"name": f"t{n}", "replicas": group["replicas"][n], "template": template}
        for n, template in enumerate(templates_of(group))
    ]
    gang = thing("Job", "g", {"tasks": tasks}, api="batch.volcano.sh/v1alpha1")
    placement, jobs, warnings = placed(cluster, slots, in_namespace([gang]))
    whole = [each for each, _ in group["reached"] if len(each) == sum(group["replicas"])]
    agrees = placement in whole if whole else not placement
    record_property("agrees", agrees)
    assert agrees or warnings, (placement, whole)
    if whole and not placement:
        assessment = assess(jobs, Snapshot(slots, (), NOW), load_text(""), Admission.STRICT, 60)
        assert assessment.verdict is not Verdict.REJECT


def test_the_recorded_answers_are_varied():
    answers = Counter(
        (bool(allowed), len(allowed) == sum(each["kind"] == "Node" for each in case["cluster"]))
        for case in CASES
        for _, allowed in case["pods"]
    )
    assert len(LINES) * len(CASES[0]["pods"]) >= 2000
    assert len(answers) == 3 and min(answers.values()) > answers.total() / 20
