"""The client of a running daemon. Every command imports this module, so it keeps its own imports few."""

import json
import os
import socket
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import cast
from urllib.parse import urlencode

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.api import waiting
from negotiator.api.address import socket_address, state_directory
from negotiator.api.errors import DaemonError, NotRunning
from negotiator.api.messages import (
    MAX_BODY_BYTES,
    MAX_URL_BYTES,
    PREFIX,
    AssessmentRow,
    Changed,
    EvictionRow,
    ExplanationRow,
    GangRow,
    Info,
    MatchRow,
    ShadowReport,
    Submitted,
    UsageReport,
)
from negotiator.model.packing import pack, unpack

_OK = 200
_BAD_INPUT = (400, 413)


class Client:
    """The daemon of a state directory.

    A *target* is a job ("7.0"), a cluster ("7"), a gang or a user. Ad queries take a `constraint`, a `limit`,
    and either `attributes` to keep or `values`: expressions by name, whose results each ad returned holds.
    Bad input raises `InputError`; a refusal or a failure raises `DaemonError`.
    """

    def __init__(self, state: str | os.PathLike[str] | None = None, *, timeout: float = 300) -> None:
        self._state = state_directory(state)
        self._timeout = timeout

    def info(self) -> Info:
        return cast(Info, self._json("GET", "/info"))

    def new_cluster(self) -> int:
        """Reserve an id for `submit`, for ads that must name their cluster before they are queued."""
        return cast(dict[str, int], self._json("POST", "/clusters"))["cluster"]

    def submit(
        self,
        ads: Iterable[ClassAd] | Mapping[str, object] | str | os.PathLike[str],
        *,
        cluster: int | None = None,
        admission: str | None = None,
        on_warning: Callable[[str], object] | None = None,
    ) -> list[str]:
        """Queue jobs, all or none, and return their ids. `Iwd` defaults to this directory.

        Give job and gang ads, a dict of submit commands, the text of a submit file, or the path of a file.
        `admission` is "strict", "warn" or "off". If strict, jobs that can never run raise `DaemonError`.
        """
        if isinstance(ads, Mapping | str | os.PathLike) and not isinstance(ads, ClassAd):
            from negotiator.api.job_sources import read_source

            cluster, on_warning = cluster or self.new_cluster(), on_warning or _warn
            workload = read_source(ads, cluster, self.info())
            for warning in workload.warnings:
                on_warning(warning)
            ads = workload.ads
        elif isinstance(ads, bytes) or not isinstance(ads, Iterable):
            raise TypeError(f"submit takes a dict, submit text, a path or ClassAds, not {type(ads).__name__}")
        query = {"format": "packed", "cluster": cluster, "directory": os.getcwd(), "admission": admission}
        answer = cast(Submitted, self._json("POST", "/jobs", _packed(ads), **query))
        if on_warning:
            for warning in answer["warnings"]:
                on_warning(warning)
        return answer["jobs"]

    def admit(self, ads: Iterable[ClassAd], *, admission: str | None = None) -> AssessmentRow:
        """Return the verdict that `submit` would reach on these ads, without queueing them."""
        answer = self._json("POST", "/admit", _packed(ads), format="packed", admission=admission)
        return cast(AssessmentRow, answer)

    def why(self, *names: str) -> list[ExplanationRow]:
        """An explanation for each job, cluster, gang or slot."""
        return cast(list[ExplanationRow], self._json("GET", "/why", target=_targets(names)))

    def remove(
        self, *targets: str, constraint: str | None = None, reason: str | None = None, timed_out: bool = False
    ) -> Changed:
        """Jobs that have `timed_out` go down in history as unavailable, evicted or failed, not as removed."""
        return self._change("remove", targets, constraint, reason=reason, timed_out=timed_out)

    def hold(self, *targets: str, constraint: str | None = None, reason: str | None = None) -> Changed:
        return self._change("hold", targets, constraint, reason=reason)

    def release(self, *targets: str, constraint: str | None = None, reason: str | None = None) -> Changed:
        return self._change("release", targets, constraint, reason=reason)

    def vacate(self, *targets: str, constraint: str | None = None, reason: str | None = None) -> Changed:
        """Stop running jobs and put them back in the queue."""
        return self._change("vacate", targets, constraint, reason=reason)

    def edit(self, *targets: str, attributes: Mapping[str, object], constraint: str | None = None) -> Changed:
        """Set attributes of queued jobs. As in a `ClassAd`, a str is a string and not an expression."""
        if not isinstance(attributes, Mapping):
            raise TypeError(f"attributes must be a dict or a ClassAd, not {type(attributes).__name__}")
        return self._change("edit", targets, constraint, _packed(ClassAd(attributes)), format="packed")

    def wait(
        self, *targets: str, timeout: float | None = None, values: Mapping[str, str] | None = None
    ) -> list[ClassAd]:
        """Wait until the jobs have ended or are held for a fault, and return their ads in the order of ids.

        Raises TimeoutError if `timeout` seconds pass first. The jobs then stay in the queue.
        """
        if not targets:
            raise TypeError("wait() needs a job, a cluster, a gang or a user")
        if not isinstance(timeout, int | float | None):
            raise TypeError(f"timeout is a number of seconds, not {type(timeout).__name__}")
        ids = waiting.resolved(self, _targets(targets))
        if not waiting.until_ended(self, ids, timeout):
            raise TimeoutError(f"the jobs have not ended after {timeout:g} seconds")
        return waiting.latest_ads(self, ids, values)

    def set_job_priority(
        self, *targets: str, priority: int, relative: bool = False, constraint: str | None = None
    ) -> Changed:
        return self._change("prioritize", targets, constraint, priority=priority, relative=relative)

    def jobs(
        self,
        *targets: str,
        constraint: str | None = None,
        attributes: Iterable[str] | None = None,
        values: Mapping[str, str] | None = None,
        limit: int | None = None,
    ) -> list[ClassAd]:
        """The queue, in order of id. With no target, everyone's jobs."""
        return self._ads("/jobs", targets, constraint, attributes, values, limit)

    def history(
        self,
        *targets: str,
        constraint: str | None = None,
        attributes: Iterable[str] | None = None,
        values: Mapping[str, str] | None = None,
        limit: int | None = None,
        since: int | None = None,
    ) -> list[ClassAd]:
        """Jobs that have left the queue, the latest first. `since` is a time in seconds since 1970."""
        return self._ads("/history", targets, constraint, attributes, values, limit, since)

    def slots(
        self,
        *names: str,
        constraint: str | None = None,
        attributes: Iterable[str] | None = None,
        values: Mapping[str, str] | None = None,
        limit: int | None = None,
    ) -> list[ClassAd]:
        """Slot ads, chosen by slot or machine name."""
        return self._ads("/slots", names, constraint, attributes, values, limit)

    def submitters(self, *, constraint: str | None = None) -> list[ClassAd]:
        """A Submitter ad, with job counts, for each user and account that has jobs in the queue."""
        return self._ads("/submitters", (), constraint)

    def user_priorities(self, *, constraint: str | None = None) -> list[ClassAd]:
        """An Accounting ad for each submitter and group."""
        return self._ads("/priorities", (), constraint)

    def set_user_priority(
        self,
        submitter: str,
        *,
        real_priority: float | None = None,
        factor: float | None = None,
        ceiling: float | None = None,
        floor: float | None = None,
    ) -> None:
        """Change what is given and leave the rest. A ceiling of -1 lifts it."""
        settings = {"real_priority": real_priority, "factor": factor, "ceiling": ceiling, "floor": floor}
        self._call("POST", "/priorities/set", None, {"submitter": submitter, **settings})

    def reset_usage(self, submitter: str | None = None) -> None:
        """Zero the accumulated usage of one submitter, or of all."""
        self._json("POST", "/priorities/reset", submitter=submitter)

    def delete_user(self, submitter: str) -> None:
        self._json("POST", "/priorities/delete", submitter=submitter)

    def matches(
        self, *, since: int | None = None, by: str | None = None, limit: int | None = None
    ) -> list[MatchRow]:
        """The latest matches, oldest first. `by` is a job, a cluster, a user or a submitter."""
        return cast(list[MatchRow], self._json("GET", "/matches", since=since, by=by, limit=limit))

    def evictions(
        self, *, since: int | None = None, by: str | None = None, limit: int | None = None
    ) -> list[EvictionRow]:
        """The latest evictions, oldest first. `by` names the job or submitter that got the slot, or the
        reason.
        """
        return cast(list[EvictionRow], self._json("GET", "/evictions", since=since, by=by, limit=limit))

    def usage(self, *, since: int | None = None, by: str = "user") -> UsageReport:
        """Who got how much since that time, or in the last week. `by` is "user", "group" or "vo"."""
        return cast(UsageReport, self._json("GET", "/usage", since=since, by=by))

    def gangs(self) -> list[GangRow]:
        """Each gang's phase, counts and conditions, and where the latest cycle left it."""
        return cast(list[GangRow], self._json("GET", "/gangs"))

    def site(self) -> ClassAd:
        """What a guest can expect here: sponsors, run time, start delay, capacity and eviction rate."""
        return self._ads("/site", (), None)[0]

    def shadow(self) -> ShadowReport:
        """How far a shadow daemon agrees with the pool's own negotiator."""
        return cast(ShadowReport, self._json("GET", "/shadow"))

    def scale(self, gang: str, replicas: int, *, role: str | None = None) -> list[str]:
        """Set a role's replicas, in the gang of this name or cluster. Returns the ids of all its members."""
        answer = self._json("POST", "/gangs/scale", gang=gang, role=role, replicas=replicas)
        return cast(Submitted, answer)["jobs"]

    def update(self, gangs: Iterable[ClassAd]) -> list[str]:
        """Start to roll out each gang ad over the queued gang of its name. Returns admission's warnings."""
        answer = self._json("POST", "/gangs/update", _packed(gangs), format="packed", directory=os.getcwd())
        return cast(Submitted, answer)["warnings"]

    def report(self, job: str, values: Mapping[str, float]) -> None:
        """Put numbers and booleans into a running job's ad."""
        self._json("POST", "/jobs/report", pack([ClassAd(values)]).encode(), format="packed", job=job)

    def advertise(self, slots: Iterable[ClassAd]) -> None:
        """Offer slots whose jobs the caller runs. They expire unless they are advertised again."""
        self._json("POST", "/slots", _packed(slots), format="packed")

    def withdraw(self, *names: str) -> None:
        """Take advertised slots out of the pool. Their jobs go back to the queue."""
        self._json("POST", "/slots/withdraw", target=_targets(names))

    def assignments(self, *names: str) -> list[ClassAd]:
        """The jobs that should now be on these advertised slots or machines, or on any."""
        return self._ads("/assignments", names, None)

    def report_end(
        self, job: str, *, slot: str | None = None, exit_code: int | None = None, signal: int | None = None
    ) -> None:
        """Say that an assigned job has left its slot. With no code or signal, it goes back to the queue."""
        self._json("POST", "/assignments/end", job=job, slot=slot, exit_code=exit_code, signal=signal)

    def reconfig(self) -> None:
        """Read the policy files again. If they are bad, raise `InputError` and change nothing."""
        self._json("POST", "/reconfig")

    def reschedule(self) -> None:
        """Ask for a cycle soon."""
        self._json("POST", "/reschedule")

    def metrics(self) -> str:
        return self._call("GET", "/metrics", None, {})

    def _change(
        self,
        verb: str,
        targets: Iterable[str],
        constraint: str | None,
        body: bytes | None = None,
        **more: object,
    ) -> Changed:
        answer = self._json(
            "POST", f"/jobs/{verb}", body, target=_targets(targets), constraint=constraint, **more
        )
        return cast(Changed, answer)

    def _ads(
        self,
        path: str,
        targets: Iterable[str],
        constraint: str | None,
        attributes: Iterable[str] | None = None,
        values: Mapping[str, str] | None = None,
        limit: int | None = None,
        since: int | None = None,
    ) -> list[ClassAd]:
        if isinstance(attributes, str):
            raise TypeError(f"attributes must be a list of names: write [{attributes!r}]")
        if values is not None and not isinstance(values, Mapping):
            raise TypeError(f"values must be a dict of expressions by name, not {type(values).__name__}")
        query = {
            "since": since,
            "target": _targets(targets),
            "constraint": constraint,
            "attribute": list(attributes or ()),
            "value": [f"{name}={text}" for name, text in (values or {}).items()],
            "limit": limit,
            "format": "packed",
        }
        return unpack(self._call("GET", path, None, query))

    def _json(self, method: str, path: str, body: bytes | None = None, **query: object) -> object:
        return json.loads(self._call(method, path, body, query))

    def _call(self, method: str, path: str, body: bytes | None, query: Mapping[str, object]) -> str:
        """Make one HTTP/1.0 request. It is written out here because importing http.client would double a
        command's start-up time.
        """
        given = {name: value for name, value in query.items() if value is not None}
        url = f"{PREFIX}{path}?{urlencode(given, doseq=True, errors='replace')}"
        body = body or b""
        if len(url) > MAX_URL_BYTES or len(body) > MAX_BODY_BYTES:
            raise InputError("the request is larger than the daemon takes", fix="send it in several parts")
        try:
            with self._connect() as link, link.makefile("rb") as reader:
                link.sendall(
                    f"{method} {url} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
                )
                return _answer(reader.read())
        except OSError as error:
            raise DaemonError(f"the daemon in {self._state} did not answer: {error}") from None

    def _connect(self) -> socket.socket:
        link = socket.socket(socket.AF_UNIX)
        try:
            with socket_address(self._state) as address:
                link.connect(address)
        except OSError as error:
            link.close()
            if isinstance(error, FileNotFoundError | ConnectionRefusedError):
                hint = "start one with `negotiator daemon`, or name its directory with --state"
                raise NotRunning(f"no daemon is running in {self._state}: {hint}") from None
            raise DaemonError(f"cannot reach the daemon in {self._state}: {error.strerror}") from None
        link.settimeout(self._timeout)
        return link


def _packed(ads: Iterable[ClassAd] | ClassAd) -> bytes:
    listed = [ads] if isinstance(ads, ClassAd) or not isinstance(ads, Iterable) else list(ads)
    for ad in listed:
        if not isinstance(ad, ClassAd):
            raise TypeError(
                f"expected a ClassAd or a list of them, and found {type(ad).__name__}: {ad!r:.80}"
            )
    return pack(listed).encode()


def _targets(targets: Iterable[object]) -> list[str]:
    for target in targets:
        if not isinstance(target, str | int | float):
            hint = "; put * before a list of them" if isinstance(target, list | tuple | set) else ""
            raise TypeError(f'a target is a string such as "7.0", not {type(target).__name__}{hint}')
        if isinstance(target, float):
            _warn(f'the number {target} is taken as job "{target}"; use strings, as 7.10 is the number 7.1')
    return list(map(str, targets))


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


def _answer(response: bytes) -> str:
    head, _, body = response.partition(b"\r\n\r\n")
    if b"content-length: %d" % len(body) not in head.lower().split(b"\r\n"):
        raise ConnectionError("the connection closed early")
    status, text = int(head.split()[1]), body.decode("utf-8", "surrogateescape")
    if status == _OK:
        return text
    problem = json.loads(text) if text.startswith("{") else {"cause": text}
    raise InputError(**problem) if status in _BAD_INPUT else DaemonError(problem["cause"])
