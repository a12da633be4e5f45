"""How much of each resource was claimed over time, and which one kept jobs waiting."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from negotiator.simulation.results import RESOURCE_NAMES, Bottleneck, Capacity, JobRun

_SCARCE = 0.5  # a resource of which less was claimed is not what the jobs waited for


def claimed_until(runs: Sequence[JobRun], resource: int, times: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the resource-seconds claimed up to each of `times`. `resource` is a position in `Capacity`."""
    changes = [(run.began_at, run.claimed[resource]) for run in runs]
    changes += [(run.ended_at, -run.claimed[resource]) for run in runs]
    moments, steps = np.array(sorted(changes) or [(0, 0)], dtype=np.float64).T
    so_far = np.concatenate(([0.0], np.cumsum(np.cumsum(steps)[:-1] * np.diff(moments))))
    return np.asarray(np.interp(times, moments, so_far))


def bottleneck(runs: Sequence[JobRun], capacity: Capacity) -> Bottleneck | None:
    """Return the resource that was fullest while jobs waited. A wait counts only for what the job claimed."""
    waits = np.array([(run.idle_since, run.began_at) for run in runs], dtype=np.float64).reshape(-1, 2)
    waited = float(np.diff(waits).sum())
    if not waited:
        return None
    fullness = {}
    for resource, total in enumerate(capacity):
        own = waits[[run.claimed[resource] > 0 for run in runs]]
        claimed = float(np.diff(claimed_until(runs, resource, own)).sum())
        fullness[RESOURCE_NAMES[resource]] = round(claimed / total / waited, 3) if total else 0
    fullest = max(fullness, key=fullness.__getitem__)
    return Bottleneck(fullest, fullness[fullest]) if fullness[fullest] >= _SCARCE else None
