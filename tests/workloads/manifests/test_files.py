"""Manifests as files: their forms, their faults, and the commands that take them."""

import gzip
import json
from pathlib import Path

import pytest
import yaml

from classads.errors import InputError
from tests.workloads.manifests.scenario import container, deployment, node, pod, pod_spec, template, thing

EXAMPLES = Path(__file__).parents[3] / "examples" / "manifests"
PODS = [pod("a", cpu=2, labels={"note": "\N{ROCKET}"}), pod("b", cpu=3)]
TEXT = yaml.safe_dump_all(PODS)
HEAD = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\n"
BOMB = HEAD + "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))


def volcano(*names, **spec):
    tasks = [{"name": name, "replicas": 1, "template": template()} for name in names]
    return [thing("Job", "j", {"tasks": tasks, **spec}, api="batch.volcano.sh/v1alpha1")]


def grove(inner=None, outer=None, **spec):
    clique = {
        "name": "a",
        "spec": {"podSpec": pod_spec(), **spec},
        "topologyConstraint": {"packDomain": inner},
    }
    return [
        thing(
            "PodCliqueSet",
            "s",
            {
                "template": {
                    "cliqueStartupType": "CliqueStartupTypeExplicit",
                    "cliques": [clique],
                    "topologyConstraint": {"packDomain": outer},
                }
            },
        )
    ]


@pytest.mark.parametrize(
    "content",
    [
        f"# two pods\n\n---\n{TEXT}---\n".encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(TEXT.encode("utf-8-sig")),
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": PODS}).encode(),
        json.dumps({"apiVersion": "v1", "items": PODS, "kind": "List"}, indent="\t").encode(),
        json.dumps(PODS).encode(),
        "\n".join(map(json.dumps, PODS)).encode(),
    ],
    ids=["documents", "utf-16", "gzip", "list", "json-list", "json-array", "json-lines"],
)
def test_every_form_reads_alike(cluster, tmp_path, content):
    (tmp_path / "pods").write_bytes(content)
    assert [(job["JobBatchName"], job["RequestCpus"]) for job in cluster.jobs(tmp_path / "pods")] == [
        ("a", 2),
        ("b", 3),
    ]


def test_anchors_and_merges(cluster):
    text = (
        HEAD + "spec:\n  containers:\n  - &c {resources: {requests: {cpu: 2}}}\n  - {<<: *c, name: second}\n"
    )
    assert (cluster.jobs(text)[0]["RequestCpus"], cluster.warnings(text)) == (4, "")


def test_a_dump_counts_each_pod_once(cluster):
    made = pod("web-x")
    made["metadata"]["ownerReferences"] = [{"kind": "Deployment", "name": "web"}]
    assert len(cluster.jobs([deployment("web", 2), made])) == 2


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (HEAD + "spec:\n\tcontainers: []\n", r"jobs.yaml:5:1: not YAML(.|\n)*spaces, not tabs"),
        (HEAD + "spec:\n  containers: 3\n", r"jobs.yaml:5: Pod.spec.containers must be a list"),
        (HEAD + HEAD, "jobs.yaml:4: 'apiVersion' is given twice"),
        (HEAD + "spec: \x01\n", "jobs.yaml:4: not YAML"),
        (HEAD + "spec: &s {a: *s}\n", "no anchor"),
        pytest.param(HEAD + "spec: " + "[\n" * 100_000, "nested more than 64", id="deep"),
        pytest.param(BOMB, "aliases stand for more than", id="aliases"),
        ([pod(cpu="lots")], "cpu is not a quantity"),
        ([pod(cpu=-1)], "cpu is not a quantity"),
        ([pod(containers=[container(gpu=1)])], "gpu is not a resource"),
        (
            [pod(containers=[{"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}}])],
            "above its limit",
        ),
        ([pod("../up")], "is not a name"),
        ([deployment("web", 10**9)], "limit of 100,000 pods"),
        (volcano("a", "a"), "two tasks are named a"),
        (volcano("a", minAvailable=2), "minAvailable is 2, more than the 1 replicas"),
        (volcano("a", policies=[{"event": "PodFailed"}] * 2), "two policies"),
        (grove(startsAfter=["a"]), "loop: a -> a"),
        (grove(startsAfter=["b"]), "startsAfter.* names the unknown"),
        (grove(replicas=2, minAvailable=3), "minAvailable must be a whole number from 1 to 2"),
        (grove("zone", "rack"), "wider than the rack"),
    ],
)
def test_faults(cluster, source, message):
    with pytest.raises(InputError, match=message):
        cluster.read(source)


def test_a_command_runs_on_the_host_only_when_asked(cli, cluster, start_daemon, tmp_path):
    daemon = cli.use(start_daemon())
    script = {
        "command": ["sh", "-c"],
        "args": ["echo '$(WHO)' $JOB_COMPLETION_INDEX"],
        "env": [{"name": "WHO", "value": "a  b"}],
    }
    spec = {"completions": 2, "completionMode": "Indexed", "template": template(containers=[script])}
    path = cluster.path([thing("Job", "greet", spec)])

    assert "--run-on-host" in cli(f"submit {path}").err
    daemon.wait_for("1.0", "JobStatus == 5")
    assert not list(tmp_path.glob("*.out"))

    assert cli(f"submit {path} --run-on-host --wait").status == 0
    assert (tmp_path / "greet.2.1.out").read_text() == "a  b 1\n"


def test_clients_read_manifests_by_the_policy_of_the_daemon(cli, cluster, start_daemon):
    nodes = cluster.path([node("n", labels={"aisle": "7"})], "nodes.yaml")
    daemon = cli.use(
        start_daemon(
            "MANIFEST_OPERATOR_GANGS = true\nMANIFEST_TOPOLOGY_LEVELS = rack=aisle", "--slots", str(nodes)
        )
    )
    cli(f"advertise {cluster.path([node('m', labels={'aisle': '8'})])}")
    assert sorted(cli("status -af Machine Rack").rows) == [["m", "8"], ["n", "7"]]
    cli(f"submit {cluster.path([thing('SparkApplication', 'pi', {})])}")
    daemon.wait_for("1.1", 'GangRole == "executor" && JobStatus == 2')


def test_the_example_lands_in_one_rack(cli):
    files = f"--slots {EXAMPLES}/nodes.yaml --jobs {EXAMPLES}/serving.yaml --policy {EXAMPLES}/site.conf"
    result = cli(f"match {files} --json")
    assert (len(result.json["matches"]), result.err) == (5, "")
    assert {match["slot"] for match in result.json["matches"]} == {"slot1@west-1", "slot1@west-2"}
    assert 'Rack = "west"' in cli(f"convert {EXAMPLES}/nodes.yaml --policy {EXAMPLES}/site.conf").out
    assert len(cli(f"convert {EXAMPLES}/sweep.yaml --run-on-host --json").json) == 4
    assert cli(f"match --slots {EXAMPLES}/serving.yaml --jobs {EXAMPLES}/serving.yaml").status == 2
