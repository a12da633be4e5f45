import yaml

from negotiator.workloads.reading import read_jobs
from tests.pools.gang_controller.scenario import Gang
from tests.workloads.manifests.scenario import container, pod_spec, thing


def test_pods_metrics_scale_a_clique_by_its_reports_and_other_metrics_get_a_warning(tmp_path):
    metrics = [
        {"type": "Resource", "resource": {"name": "nvidia.com/gpu", "target": {"averageUtilization": 85}}},
        {"type": "Pods", "pods": {"metric": {"name": "backlog"}, "target": {"averageValue": "1k"}}},
        {"type": "Pods", "pods": {"metric": {"name": "lag"}, "target": {"averageValue": "500m"}}},
    ]
    scaling = {"minReplicas": 1, "maxReplicas": 8, "metrics": metrics}
    spec = {"roleName": "w", "replicas": 2, "podSpec": pod_spec(), "autoScalingConfig": scaling}
    path = tmp_path / "clique.yaml"
    path.write_text(yaml.safe_dump(thing("PodClique", "w", spec, api="grove.io/v1alpha1")))

    workload = read_jobs(path)

    assert ["is not honoured" in warning for warning in workload.warnings] == [True]
    gang = Gang(*workload.ads).place()
    assert len(gang.wait(1000).jobs) == 2
    assert len(gang.report(0, backlog=1500).report(1, backlog=1000).jobs) == 3
    assert len(gang.report(1, lag=2.5).jobs) == 5


def test_cpu_and_memory_utilization_scale_a_clique_as_an_autoscaler_would(cluster):
    metrics = [
        {"type": "Resource", "resource": {"name": name, "target": {"averageUtilization": percent}}}
        for name, percent in (("cpu", 70), ("memory", 80))
    ]
    pod = {"containers": [container(cpu=2, memory="1000Mi")]}
    scaling = {"minReplicas": 1, "maxReplicas": 8, "metrics": metrics}
    spec = {"replicas": 2, "minAvailable": 1, "podSpec": pod, "autoScalingConfig": scaling}
    workload = cluster.read([thing("PodClique", "w", spec, api="grove.io/v1alpha1")])

    def replicas_at(cpus, megabytes):
        gang = Gang(*workload.ads).place()
        usage = {"CpusUsage": cpus, "CurrentMemoryUsage": megabytes}
        gang.jobs = {proc: job.updated(usage) for proc, job in gang.jobs.items()}
        return len(gang.wait(0).wait(300).jobs)

    assert not workload.warnings
    assert len(Gang(*workload.ads).place().wait(1000).jobs) == 2  # nothing is measured yet
    assert [replicas_at(1.5, 100), replicas_at(2, 100), replicas_at(0.1, 1500), replicas_at(0.1, 100)] == [
        2,
        3,
        4,
        1,
    ]
