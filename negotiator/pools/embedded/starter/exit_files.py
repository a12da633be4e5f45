"""Files in which supervisors record how their jobs exited, in case the daemon dies before it stores that."""

import json
from contextlib import suppress
from pathlib import Path

from classads.ad import ClassAd
from negotiator.model.jobs import job_id


class ExitFiles:
    def __init__(self, state: Path) -> None:
        self._directory = state / "exits"
        self._directory.mkdir(mode=0o700, exist_ok=True)

    def path_for(self, job: ClassAd) -> Path:
        """The file for the job's current run."""
        run = f"{job.integer('NumJobStarts', 0)}-{job.integer('JobCurrentStartDate', 0)}"
        return self._directory / f"{job_id(job)}-{run}"

    def report_of(self, job: ClassAd) -> bytes | None:
        with suppress(OSError, ValueError):
            text = self.path_for(job).read_bytes()
            json.loads(text)  # it is blank until the job ends
            return text
        return None

    def forget(self, job: ClassAd) -> None:
        self.path_for(job).unlink(missing_ok=True)

    def forget_all(self) -> None:
        for path in self._directory.glob("*"):
            path.unlink()
