"""Records where kube-scheduler lets generated pods go.

    python -m tests.workloads.manifests.kube_scheduler.record FIRST_SEED COUNT >> answers.jsonl

Run it under `../shared/kubernetes/with-cluster`, with no options: it needs a private control plane, and
starts kube-scheduler itself. An extender is shown the nodes that passed every filter. It notes them and
refuses them all, so that the scheduler binds no pod.

Each line has one cluster, the nodes open to each of several pods, and for a small group of pods every
placement that some order of arrival can reach.
"""

import http.client
import json
import os
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path
from random import Random

from tests.workloads.manifests.kube_scheduler import generate

PODS_PER_CLUSTER = 10
RELATED_FROM = 300  # from this seed on, the two templates of a group have rules about each other


class Extender(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.passed[asked["Pod"]["metadata"]["name"]] = sorted(asked["NodeNames"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"NodeNames": []}')

    def log_message(self, *_):
        pass


class ControlPlane:
    def __init__(self):
        config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
        self._cluster = config["clusters"][0]["cluster"]
        token = config["users"][0]["user"]["token"]
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._connection, self._numbers = self._connect(), count()
        self._extender = HTTPServer(("127.0.0.1", 0), Extender)
        self._extender.passed = {}
        threading.Thread(target=self._extender.serve_forever, daemon=True).start()
        for name in generate.NAMESPACES:
            self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        version = self.call("GET", "/api/v1/pods")["metadata"]["resourceVersion"]
        watch = self._connect()
        watch.request("GET", f"/api/v1/pods?watch=1&resourceVersion={version}", headers=self._headers)
        self._events = map(json.loads, watch.getresponse())

    def start_scheduler(self):
        folder = Path(os.environ["CLUSTER"])
        extender = f"http://127.0.0.1:{self._extender.server_port}"
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(folder / "scheduler.conf"), "qps": 5000, "burst": 5000},
            "leaderElection": {"leaderElect": False},
            "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
            "extenders": [{"urlPrefix": extender, "filterVerb": "filter", "nodeCacheCapable": True}],
        }
        (folder / "scheduler.json").write_text(json.dumps(config))
        command = ["kube-scheduler", f"--config={folder}/scheduler.json", "--secure-port=0"]
        return subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def call(self, method, path, body=None):
        self._connection.request(method, path, body and json.dumps(body), self._headers)
        response = self._connection.getresponse()
        answer = json.load(response)
        assert response.status < 300, answer["message"]
        return answer

    def create(self, thing):
        return self.call("POST", _collection(thing), thing)

    def delete(self, thing):
        self.call("DELETE", f"{_collection(thing)}/{thing['metadata']['name']}?gracePeriodSeconds=0")

    @contextmanager
    def copy_of(self, pod, **spec):
        name = f"copy-{next(self._numbers)}"
        copy = pod | {"metadata": pod["metadata"] | {"name": name}, "spec": pod["spec"] | spec}
        self.create(copy)
        yield name
        self.delete(copy)

    def nodes_for(self, pod):
        with self.copy_of(pod) as name:
            for event in self._events:
                if event["object"]["metadata"]["name"] == name and event["object"]["status"].get(
                    "conditions"
                ):
                    break
        return self._extender.passed.pop(name, [])

    def _connect(self):
        context = ssl.create_default_context(cafile=self._cluster["certificate-authority"])
        return http.client.HTTPSConnection(self._cluster["server"].removeprefix("https://"), context=context)


def _collection(thing):
    namespace = thing["metadata"].get("namespace")
    return f"/api/v1/namespaces/{namespace}/pods" if namespace else "/api/v1/nodes"


def explore(plane, templates, replicas, placed, reached):
    """Note each placement that can follow `placed`, and whether it is final: no further pod fits."""
    moves = [
        (role, node)
        for role, template in enumerate(templates)
        if sum(each == role for each, _ in placed) < replicas[role]
        for node in plane.nodes_for(template)
    ]
    reached[placed] = not moves
    for role, node in moves:
        if (following := tuple(sorted((*placed, (role, node))))) not in reached:
            with plane.copy_of(templates[role], nodeName=node):
                explore(plane, templates, replicas, following, reached)
    return reached


def _template(plane, rng, name, nodes):
    """Most often a pod that fits somewhere, because a group that cannot start shows little."""
    for _ in range(3):
        pod = generate.pod(rng, name, nodes, rules=0.45, selectors=0.05, namespace="red")
        if plane.nodes_for(pod):
            break
    return pod


def record(plane, seed):
    rng = Random(seed)
    names = [f"n{seed}-{number}" for number in range(rng.randint(2, 5))]
    nodes = [generate.node(rng, name) for name in names]
    for node in nodes:
        plane.create(node)
    anywhere = {"containers": [{"name": "c", "image": "example"}], "tolerations": [{"operator": "Exists"}]}
    while plane.nodes_for({"metadata": {"namespace": "red"}, "spec": anywhere}) != names:
        pass  # until the scheduler has seen the nodes
    bound = [generate.pod(rng, f"b{n}", names, rules=0.15) for n in range(rng.randint(1, 2 * len(names)))]
    for pod in bound:
        pod["spec"]["nodeName"] = rng.choice(names)
    stored = [plane.create(pod) for pod in bound]  # with the API server's defaults, as a dump has them
    for pod in stored:
        del pod["metadata"]["managedFields"]
    pods = [generate.pod(rng, f"p{n}", names) for n in range(PODS_PER_CLUSTER)]
    line = {"seed": seed, "cluster": nodes + stored, "pods": [(pod, plane.nodes_for(pod)) for pod in pods]}
    if len(names) <= 4:
        replicas = rng.choice(((2,), (3,), (4,), (1, 2), (1, 3), (2, 2)))
        templates = [_template(plane, rng, f"t{n}", names) for n in range(len(replicas))]
        if seed >= RELATED_FROM:
            replicas = rng.choice(((1, 2), (1, 3), (2, 2), (2, 3)))
            templates = [generate.related(rng, own, other) for own, other in ("xy", "yx")]
        reached = explore(plane, templates, replicas, (), {})
        line["group"] = {"templates": templates, "replicas": replicas, "reached": list(reached.items())}
    for thing in bound + nodes:
        plane.delete(thing)
    return line


def main(first, number):
    plane = ControlPlane()
    scheduler = plane.start_scheduler()
    try:
        for seed in range(first, first + number):
            print(json.dumps(record(plane, seed), separators=(",", ":")), flush=True)
    finally:
        scheduler.terminate()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
