"""Where the daemon keeps the files of jobs' runs: scratch directories, exit files and checkpoints."""

import hashlib
import json
import os
import secrets
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from classads.ad import ClassAd
from negotiator.model.jobs import job_id
from negotiator.pools.embedded.starter.child.messages import Report
from negotiator.pools.embedded.starter.child.system import remove_tree


class RunFiles:
    """A supervisor records in an exit file how its job ended, in case the daemon dies before storing that."""

    def __init__(self, state: Path) -> None:
        state = state.resolve()
        self._exits, self._spool = state / "exits", state / "spool"
        self._exits.mkdir(mode=0o700, exist_ok=True)
        self._spool.mkdir(exist_ok=True)
        self._spool.chmod(0o711)
        self._temporary = Path(tempfile.gettempdir())
        self._prefix = f"negotiator-job-{hashlib.sha256(os.fsencode(state)).hexdigest()[:8]}-"

    def new_scratch(self) -> str:
        return str(self._temporary / f"{self._prefix}{secrets.token_hex(8)}")

    def spool(self, job: ClassAd) -> Path:
        """The directory of the job's checkpoint."""
        return self._spool / f"job-{job_id(job)}-{job.integer('QDate', 0)}"

    def exit_file(self, job: ClassAd) -> Path:
        """The exit file of the job's current run."""
        run = f"{job.integer('NumJobStarts', 0)}-{job.integer('JobCurrentStartDate', 0)}"
        return self._exits / f"{job_id(job)}-{run}"

    def report_of(self, job: ClassAd) -> Report | None:
        with suppress(OSError, ValueError):  # the file is blank unless the job has ended by itself
            report: Report = json.loads(self.exit_file(job).read_bytes())
            return report
        return None

    def last_seen(self, job: ClassAd) -> int:
        """The last time at which the job is known to have been running. 0 if it never was."""
        with suppress(OSError):
            return int(self.exit_file(job).stat().st_mtime)
        return 0

    def forget_exit(self, job: ClassAd) -> None:
        self.exit_file(job).unlink(missing_ok=True)

    def remove_checkpoint(self, job: ClassAd) -> None:
        """This happens in the background, as it may be large. `clear` removes what is left."""
        if (spool := self.spool(job)).exists():
            threading.Thread(target=remove_tree, args=[str(spool)], name="spool", daemon=True).start()

    def clear(self, queued: Iterable[ClassAd]) -> None:
        """Remove all but the checkpoints of the queued jobs. Call when no job is running."""
        for path in self._exits.glob("*"):
            path.unlink()
        unwanted = set(self._spool.glob("*"))
        if unwanted:
            unwanted.difference_update(map(self.spool, queued))
        for path in (*unwanted, *self._temporary.glob(f"{self._prefix}*")):
            remove_tree(str(path))
