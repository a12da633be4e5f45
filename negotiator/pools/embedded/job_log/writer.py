"""Gets each event into its job's log once, even across a crash.

An event is stored in the same transaction as the change that it tells of, and deleted once it is written.
Each user's logs are written by a process of their own, so a slow file system delays no other user.
"""

import logging
import os
import queue
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from itertools import count

from attrs import evolve, frozen

from classads.ad import ClassAd
from negotiator.pools.embedded.job_log.events import LogEvent
from negotiator.pools.embedded.starter.child.log_writer import Append
from negotiator.pools.embedded.starter.child.messages import WRITE_LOGS, framed
from negotiator.pools.embedded.starter.child.system import SHORTAGES
from negotiator.pools.embedded.starter.forking import Launcher, answers
from negotiator.pools.embedded.starter.launch import identity_of
from negotiator.pools.schedd.callers import OWNER_UID
from negotiator.store.database import Database
from negotiator.store.documents import delete_document, load_documents, save_document

_DOCUMENT = "job log "
_IDLE_SECONDS = 60  # after which a user's writer process ends
_RETRY_SECONDS = 1
_CLOSING_SECONDS = 2

_log = logging.getLogger(__name__)

Written = Future[str | None]
"""Done once the text is in the log. Its result says why it is not, if it could not be written."""


@frozen
class _Unwritten:
    """Its field names are stored."""

    uid: int
    path: str
    text: str


@frozen
class _PendingWrite:
    document: str
    entry: _Unwritten
    may_be_there: bool
    written: Written


def has_log(job: ClassAd) -> bool:
    return "userlog" in job.layout.index


class JobLogs:
    """Call it on the state writer's thread."""

    def __init__(self, database: Database, launcher: Launcher) -> None:
        self._database, self._launcher = database, launcher
        self._writers: dict[int, _UserWriter] = {}
        self._done: deque[str] = deque()
        stored = load_documents(database, _DOCUMENT, _Unwritten)
        self._numbers = count(int(max(stored, default="0").removeprefix(_DOCUMENT)) + 1)
        for name, entry in stored.items():
            self._send(_PendingWrite(name, entry, True, Future()))

    def add(self, events: Iterable[tuple[ClassAd, LogEvent]], now: int) -> list[Written]:
        texts = defaultdict(list)
        for job, event in events:
            if (name := job.string("UserLog")) and name != os.devnull:
                path = os.path.join(job.string("Iwd") or "/", name)
                texts[job.integer(OWNER_UID, -1), path].append(event.text(job, now))
        tasks = [
            _PendingWrite(
                f"{_DOCUMENT}{next(self._numbers):015}", _Unwritten(*log, "".join(parts)), False, Future()
            )
            for log, parts in texts.items()
        ]
        for task in tasks:
            save_document(self._database, task.document, task.entry)
            self._database.after_commit(partial(self._send, task))
        return [task.written for task in tasks]

    def forget_written(self) -> None:
        """Call now and then."""
        while self._done:
            delete_document(self._database, self._done.popleft())

    def close(self) -> None:
        """Wait a moment for the writers. What they have not written by then is left to the next daemon."""
        wait([writer.last for writer in self._writers.values()], _CLOSING_SECONDS)
        for writer in self._writers.values():
            writer.stop()
        self.forget_written()

    def _send(self, task: _PendingWrite) -> None:
        uid = task.entry.uid
        if uid not in self._writers:
            self._writers[uid] = _UserWriter(uid, self._launcher, self._done.append)
        self._writers[uid].put(task)


class _UserWriter:
    def __init__(self, uid: int, launcher: Launcher, on_done: Callable[[str], None]) -> None:
        self.last: Written = Future()
        self._uid, self._launcher, self._on_done = uid, launcher, on_done
        self._tasks: queue.SimpleQueue[_PendingWrite | None] = queue.SimpleQueue()
        self._stopped = False
        self._last_complaint = ""
        threading.Thread(target=self._work, name="job log", daemon=True).start()

    def put(self, task: _PendingWrite) -> None:
        self.last = task.written
        self._tasks.put(task)

    def stop(self) -> None:
        self._stopped = True
        self._tasks.put(None)

    def _work(self) -> None:
        task: _PendingWrite | None = None
        while not self._stopped:
            if task := task or self._tasks.get():
                task = self._write_from(task)
                time.sleep(_RETRY_SECONDS if task else 0)

    def _write_from(self, first: _PendingWrite) -> _PendingWrite | None:
        """Write with one process until no task comes. Return the task to try again, if the process fails."""
        task: _PendingWrite | None = first
        with suppress(OSError), self._launcher.fork(WRITE_LOGS) as channel:
            identity, replies = identity_of(self._uid), answers(channel)
            while task and not self._stopped:
                entry = task.entry
                request = Append(
                    identity=identity, path=entry.path, text=entry.text, may_be_there=task.may_be_there
                )
                channel.sendall(framed(request))
                reply = next(replies, {})
                if "errno" not in reply or reply["errno"] in SHORTAGES:
                    break
                self._finish(task, reply.get("error"))
                task = None
                with suppress(queue.Empty):
                    task = self._tasks.get(timeout=_IDLE_SECONDS)
        return task and evolve(task, may_be_there=True)

    def _finish(self, task: _PendingWrite, error: str | None) -> None:
        complaint = error and f"the job log {task.entry.path!a} cannot be written: {error}"
        if complaint and complaint != self._last_complaint:
            self._last_complaint = complaint
            _log.warning("An event is lost, as %s", complaint)
        self._on_done(task.document)
        task.written.set_result(complaint)
