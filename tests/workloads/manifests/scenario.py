"""Manifests in few words, and where a cycle puts their pods."""

from collections import Counter, defaultdict

import pytest
import yaml

from negotiator.model.gang.members import expand
from negotiator.workloads.reading import read_jobs, read_slots
from policies.loading import load_text
from policies.manifests import manifest_knobs
from tests.cycle.scenario import decide


def thing(kind, name, spec=None, labels=None, annotations=None, api="v1", **rest):
    metadata = {"name": name, "labels": labels, "annotations": annotations}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec, **rest}


def node(name, cpu=4, memory="16Gi", labels=None, more=None, **spec):
    return thing(
        "Node", name, spec, labels, status={"allocatable": {"cpu": cpu, "memory": memory, **(more or {})}}
    )


def container(**requests):
    return {"name": "main", "image": "example", "resources": {"requests": requests}}


def pod_spec(cpu=1, **spec):
    return {"containers": [container(cpu=cpu)], **spec}


def pod(name="p", labels=None, annotations=None, **spec):
    return thing("Pod", name, pod_spec(**spec), labels, annotations)


def template(labels=None, annotations=None, **spec):
    return {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod_spec(**spec)}


def deployment(name, replicas, **spec):
    return thing("Deployment", name, {"replicas": replicas, "template": template({"app": name}, **spec)})


def machine(match):
    return match.slot.partition("@")[2]


def machines(plan):
    return dict(Counter(map(machine, plan.matches)))


def by_role(plan):
    """The machines of each role's members, in the order of their ids."""
    placed = defaultdict(list)
    for match in sorted(plan.matches, key=lambda match: tuple(map(int, match.job.split(".")))):
        placed[match.role].append(machine(match))
    return dict(placed)


class Cluster:
    """Each source is a path, the text of a file, or a list of objects."""

    def __init__(self, directory):
        self._directory = directory

    def path(self, source, name="jobs.yaml"):
        if not isinstance(source, str | list):
            return source
        path = self._directory / name
        path.write_text(source if isinstance(source, str) else yaml.safe_dump_all(source, sort_keys=False))
        return path

    def read(self, source, policy="", **options):
        return read_jobs(self.path(source), owner="ann", knobs=manifest_knobs(load_text(policy)), **options)

    def jobs(self, source, policy="", **options):
        return [job for ad in self.read(source, policy, **options).ads for job in expand(ad)]

    def warnings(self, source, policy=""):
        return "\n".join(self.read(source, policy).warnings)

    def slots(self, nodes, policy=""):
        return read_slots(self.path(nodes, "nodes.yaml"), manifest_knobs(load_text(policy)))

    def place(self, nodes, source, policy=""):
        slots = self.slots(nodes, policy)
        return decide(slots, self.read(source, policy, slots=lambda: slots).ads, policy)

    def accepting(self, nodes, source):
        """The nodes that would take the pod, were each the only one."""
        return [each["metadata"]["name"] for each in nodes if self.place([each], source).matches]


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)
