from tests.workloads.manifests.scenario import cluster

__all__ = ["cluster"]
