import yaml

from negotiator.workloads.reading import read_jobs
from tests.pools.gang_controller.scenario import Gang
from tests.workloads.manifests.scenario import pod_spec, thing


def test_pods_metrics_scale_a_clique_by_its_reports_and_other_metrics_get_a_warning(tmp_path):
    metrics = [
        {"type": "Resource", "resource": {"name": "cpu"}},
        {"type": "Pods", "pods": {"metric": {"name": "backlog"}, "target": {"averageValue": "1k"}}},
        {"type": "Pods", "pods": {"metric": {"name": "lag"}, "target": {"averageValue": "500m"}}},
    ]
    scaling = {"minReplicas": 1, "maxReplicas": 8, "metrics": metrics}
    spec = {"roleName": "w", "replicas": 2, "podSpec": pod_spec(), "autoScalingConfig": scaling}
    path = tmp_path / "clique.yaml"
    path.write_text(yaml.safe_dump(thing("PodClique", "w", spec, api="grove.io/v1alpha1")))

    workload = read_jobs(path)

    assert ["only a Pods metric" in warning for warning in workload.warnings] == [True]
    gang = Gang(*workload.ads).place()
    assert len(gang.wait(1000).jobs) == 2
    assert len(gang.report(0, backlog=1500).report(1, backlog=1000).jobs) == 3
    assert len(gang.report(1, lag=2.5).jobs) == 5
