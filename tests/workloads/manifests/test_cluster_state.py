"""A cluster's own nodes, pods and priority classes as the pool."""

import pytest

from tests.advice.scenario import admit, why
from tests.cycle.scenario import decide
from tests.workloads.manifests.scenario import container, deployment, machines, node, pod, template, thing

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
AVOIDS_DB = {
    "podAntiAffinity": {
        REQUIRED: [
            {
                "labelSelector": {"matchLabels": {"app": "db"}},
                "namespaceSelector": {},
                "topologyKey": "kubernetes.io/hostname",
            }
        ]
    }
}


def live(name, on=None, phase="Running", namespace="shop", **fields):
    made = pod(name, nodeName=on, **fields)
    made["metadata"]["namespace"] = namespace
    return made | {"status": {"phase": phase if on else "Pending"}}


def gang(replicas, **spec):
    labels = {"kueue.x-k8s.io/queue-name": "default"}
    return thing("Job", "train", {"parallelism": replicas, "template": template(**spec)}, labels)


STATE = [
    node("a"),
    node("b"),
    thing("PriorityClass", "urgent", value=100),
    live("db", "a", labels={"app": "db"}, cpu=3),
    live("done", "b", "Succeeded", cpu=4),
    live("waiting", cpu=2),
]


@pytest.fixture
def state(cluster):
    return cluster.path(STATE, "state.yaml")


def test_bound_pods_are_claims_of_their_namespace(cluster):
    slots = cluster.slots(STATE, "UID_DOMAIN = k8s")
    assert [(slot["Name"], slot["Cpus"], slot.get("RemoteUser"), slot.get("JobId")) for slot in slots] == [
        ("slot1@a", 1, None, None),
        ("slot1_1@a", 3, "shop@k8s", "shop/db"),
        ("slot1@b", 4, None, None),
    ]


def test_as_jobs_the_same_file_gives_only_the_pods_that_wait(cli, state):
    result = cli(f"match --slots {state} --jobs {state} --json")
    assert [(each["slot"], each["submitter"][:5]) for each in result.json["matches"]] == [
        ("slot1@b", "shop@")
    ]
    assert "Node is left out" not in result.err


def test_of_a_controller_with_bound_pods_only_the_waiting_pods_are_jobs(cluster):
    pods = [live("web-1", "a", namespace="default"), live("web-2", namespace="default")]
    for each in pods:
        each["metadata"]["ownerReferences"] = [{"kind": "Deployment", "name": "web"}]
    assert [job["JobBatchName"] for job in cluster.jobs([deployment("web", 2), *pods])] == ["web-2"]


def test_bound_members_count_towards_a_gangs_minimum(cluster):
    named = {"pod-group-name": "g"}
    pods = [
        live(f"p-{n}", on, namespace="default", annotations=named) for n, on in enumerate(["a", None, None])
    ]
    objects = [thing("PodGroup", "g", {"minMember": 3}), *pods]
    assert [len(cluster.place([node("a", cpu), *objects], objects).matches) for cpu in (2, 3)] == [0, 2]


@pytest.mark.parametrize(
    ("job", "verdict"),
    [
        (gang(5), "allow"),
        (gang(6), "warn"),
        (gang(9), "reject"),
        (gang(4, affinity=AVOIDS_DB), "allow"),
        (gang(5, affinity=AVOIDS_DB), "warn"),
    ],
)
def test_will_this_gang_fit(cli, cluster, state, job, verdict):
    assert cli(f"admit {cluster.path([job])} --slots {state}").out.startswith(verdict)


def test_a_gang_that_a_bound_pod_keeps_out_would_fit_the_empty_pool(cluster):
    (waiting,) = cluster.place(STATE, [gang(5, affinity=AVOIDS_DB)]).unmatched
    assert "does not fit now" in waiting.detail


def test_why_names_the_rule_that_a_bound_pod_breaks(cli, cluster, state):
    jobs = cluster.path([pod(affinity=AVOIDS_DB, nodeSelector={"kubernetes.io/hostname": "a"})])
    assert "ClosedByPodAntiAffinity" in cli(f"why 1.0 --slots {state} --jobs {jobs}").out


@pytest.mark.parametrize(("job", "done"), [(gang(5), 5), (gang(6), 0), (gang(5, affinity=AVOIDS_DB), 0)])
def test_in_a_simulation_bound_pods_stay(cli, cluster, state, job, done):
    result = cli(f"simulate --workload {cluster.path([job])} --slots {state} --json")
    (run,) = result.json["runs"]
    assert run["completed"] == done
    assert ["bound pods never end" in group["detail"] for group in run["unfinished"]] == [True] * (not done)


def test_the_clusters_classes_hold_for_other_files_and_evict_under_the_policy(cluster):
    policy, urgent = (
        "use POLICY : PriorityClasses\n",
        [deployment("web", 2, cpu=4, priorityClassName="urgent")],
    )
    plan = cluster.place(STATE, urgent, policy)
    assert (machines(plan), [each.job for each in plan.evictions]) == ({"a": 1, "b": 1}, ["shop/db"])
    protected = [*STATE[:3], live("db", "a", cpu=3, priorityClassName="urgent")]
    assert machines(cluster.place(protected, urgent, policy)) == {"b": 1}


def test_an_overfull_node_takes_only_pods_that_ask_for_none_of_what_it_lacks(cluster):
    state = [node("a"), live("x", "a", cpu=3), live("y", "a", cpu=3)]
    plan = cluster.place(state, [pod("some"), pod("none", containers=[container(memory="1Gi")])])
    assert [match.job for match in plan.matches] == ["2.0"]


def test_shared_gpus_count_once(cluster):
    holder = live(
        "hold", "a", namespace="kai-resource-reservation", containers=[container(**{"nvidia.com/gpu": 1})]
    )
    state = [
        node("a", more={"nvidia.com/gpu": 1}),
        holder,
        live("x", "a", annotations={"gpu-fraction": "0.5"}),
    ]
    assert cluster.slots(state)[0]["GPUs"] == 0.5


def test_a_converted_state_is_the_same_pool(cli, cluster, state, tmp_path):
    ads = tmp_path / "state.ads"
    ads.write_text(cli(f"convert {cluster.path(STATE[:4], 'bound.yaml')}").out)
    slots = cluster.slots(ads)
    jobs = cluster.read([deployment("web", 8, affinity=AVOIDS_DB)], slots=lambda: slots).ads
    assert machines(decide(slots, jobs)) == {"b": 4}


def test_a_daemon_that_was_given_the_state_answers_the_same(cli, cluster, state, start_daemon):
    cli.use(start_daemon("", "--slots", str(state)))
    results = [
        cli(f"admit {cluster.path([gang(n, affinity=AVOIDS_DB)])} --json --admission strict") for n in (4, 5)
    ]
    assert [result.json["verdict"] for result in results] == ["allow", "warn"]
    assert "not of other submissions" in results[0].err


def test_a_taint_is_named_and_a_toleration_suggested(cluster):
    taints = [{"key": "example.com/team", "value": "ml", "effect": "NoSchedule"}]
    slots = cluster.slots([node("a", taints=taints), node("b", cpu=1, unschedulable=True)])
    ads = cluster.read([gang(2, cpu=2)]).ads

    assessment, about = admit(slots, ads), why("train", slots, ads)

    for text in (assessment.reasons[0], about.summary):
        assert text.endswith("It lacks a toleration of the taint example.com/team=ml:NoSchedule.")
    assert assessment.fixes[0] == about.fixes[0] == "Tolerate example.com/team=ml:NoSchedule."


def test_a_gang_that_is_only_asked_about_has_reserved_nothing(cluster):
    (reason,) = admit(cluster.slots(STATE), cluster.read([gang(2, cpu=4)]).ads).reasons

    assert "will wait until slots are free" in reason and "reserved" not in reason
