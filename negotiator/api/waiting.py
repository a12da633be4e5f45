"""Follows jobs to their end, for `Client.wait` and the commands that wait."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.jobs import id_order, job_id

if TYPE_CHECKING:
    from negotiator.api.client import Client

HELD_ON_REQUEST = (1, 15)  # by `hold`, or at submission: someone means to release it
_UNDER_WAY = f"JobStatus != 5 || member(HoldReasonCode, {{{', '.join(map(str, HELD_ON_REQUEST))}}})"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
_TARGETS_AT_ONCE = 5000
_IDS = {"ClusterId": "ClusterId", "ProcId": "ProcId"}


def resolved(client: "Client", targets: Sequence[str]) -> list[str]:
    """Replace each user or gang by its queued clusters, or else by the cluster that ended last."""
    ids = []
    for target in targets:
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", target):
            ids.append(target)
        else:
            jobs = client.jobs(target, values=_IDS) or client.history(target, values=_IDS, limit=1)
            if not jobs:
                raise _unknown(target)
            ids += [str(job.integer("ClusterId")) for job in jobs]
    return list(dict.fromkeys(ids))


def until_ended(client: "Client", ids: Sequence[str], timeout: float | None) -> bool:
    """Return False if the time is up first."""
    deadline, pause = time.monotonic() + (float("inf") if timeout is None else timeout), _FIRST_PAUSE
    for some in _in_parts(ids):
        while client.jobs(*some, constraint=_UNDER_WAY, values=_IDS, limit=1):
            if (left := deadline - time.monotonic()) <= 0:
                return False
            time.sleep(min(pause, left))
            pause = min(pause * 1.5, _LONGEST_PAUSE)
    return True


def latest_ads(client: "Client", ids: Sequence[str], values: Mapping[str, str] | None) -> list[ClassAd]:
    """Each job's ad from the queue or the history. Raises InputError for an id that is in neither."""
    values = values and {**_IDS, **values}
    latest: dict[tuple[int, ...], ClassAd] = {}
    for some in _in_parts(ids):
        # A job that ends between the two queries is in both, and the history has the later word.
        for query in (client.jobs, client.history):
            latest |= {id_order(job_id(job)): job for job in query(*some, values=values)}
    found = {*latest, *(key[:1] for key in latest)}
    for target in ids:
        if id_order(target.rstrip(".")) not in found:
            raise _unknown(target)
    return [latest[key] for key in sorted(latest)]


def _in_parts(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[start : start + _TARGETS_AT_ONCE] for start in range(0, len(ids), _TARGETS_AT_ONCE))


def _unknown(target: str) -> InputError:
    return InputError(
        f"{target[:80]} names no job in the queue or the history",
        fix="give a job, a cluster, a gang or a user",
    )
