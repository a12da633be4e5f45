from tests.cli.running import cli
from tests.daemon.running import start_daemon
from tests.workloads.manifests.scenario import cluster

__all__ = ["cli", "cluster", "start_daemon"]
