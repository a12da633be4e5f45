"""Simulates candidate policies on parts of a workload, on all cores."""

import enum
import multiprocessing
import os
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from attrs import evolve, frozen

from classads.ad import ClassAd
from negotiator.simulation.results import Figures, Run
from negotiator.simulation.simulator import Simulator
from negotiator.simulation.sponsors import SponsorTest
from negotiator.simulation.tuning.settings import Candidate, text_of
from negotiator.workloads.traces.trace import Trace
from policies.loading import load_on_top
from policies.policy import Policy

_SEARCHED_PART = 0.6


class WorkloadPart(enum.StrEnum):
    SEARCHED = "searched"
    HELD_OUT = "held_out"
    WHOLE = "whole"


class OutOfTime(Exception):
    """A simulation was stopped at its deadline."""


@frozen
class Score:
    """How a policy did on one part of the workload."""

    sponsor_wait_p95: float
    sponsor_late: float  # the part of the sponsor's jobs that waited longer than the bound
    guest_wait_mean: float
    completed: int
    evictions: int
    lost_cpu_seconds: float
    lost_gpu_seconds: float
    loss: float  # the two above as seconds of the whole pool, so that a scarce GPU counts for many CPUs


@frozen
class TuningProblem:
    """A workload in parts, its pool and policy, and the bound on the sponsor's wait."""

    parts: Mapping[WorkloadPart, Trace]
    slots: Sequence[ClassAd] | None
    policy: Policy
    is_sponsor: SponsorTest
    bound: float

    def simulate(self, candidate: Candidate, part: WorkloadPart, deadline: float) -> Run:
        def check_time(_done: int, _total: int) -> None:
            if time.monotonic() > deadline:
                raise OutOfTime

        policy = with_settings(self.policy, text_of(candidate))
        return Simulator(self.parts[part], self.slots, policy, is_sponsor=self.is_sponsor).run("", check_time)

    def score(self, run: Run) -> Score:
        waits = Counter[str]()
        for each in run.job_runs:
            if each.is_sponsor:
                waits[each.job] += each.began_at - each.idle_since
        sponsor: Figures | None = run.sponsor or (run.pool if waits else None)
        guests: Figures | None = run.guests or (None if waits else run.pool)
        pool, capacity = run.pool, run.capacity
        return Score(
            (sponsor and sponsor.wait_p95) or 0,
            sum(wait > self.bound for wait in waits.values()) / max(1, len(waits)),
            (guests and guests.wait_mean) or 0,
            pool.completed,
            pool.evictions,
            pool.lost_cpu_seconds,
            pool.lost_gpu_seconds,
            pool.lost_cpu_seconds / (capacity.cpus or 1) + pool.lost_gpu_seconds / (capacity.gpus or 1),
        )


def with_settings(policy: Policy, text: str) -> Policy:
    """Return the policy with `text` read on top of it, as the written file will be."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        return load_on_top(policy, file.name)


def split(trace: Trace, is_sponsor: SponsorTest) -> dict[WorkloadPart, Trace]:
    """Cut a workload where 60% of the sponsor's jobs have arrived, unless they arrive together."""
    arrivals = sorted(ad.number("QDate", 0) for ad in trace.ads if is_sponsor(ad))
    cut = arrivals[int(len(arrivals) * _SEARCHED_PART)] if arrivals else 0
    if not arrivals or cut == arrivals[0]:
        return {WorkloadPart.SEARCHED: trace, WorkloadPart.WHOLE: trace}
    return {
        WorkloadPart.SEARCHED: evolve(
            trace, ads=tuple(ad for ad in trace.ads if ad.number("QDate", 0) < cut)
        ),
        WorkloadPart.HELD_OUT: evolve(
            trace, ads=tuple(ad for ad in trace.ads if ad.number("QDate", 0) >= cut)
        ),
        WorkloadPart.WHOLE: trace,
    }


class Trials:
    """Worker processes that score candidates. They are forked, so the workload is not copied to them."""

    def __init__(self, problem: TuningProblem) -> None:
        self.cores = len(os.sched_getaffinity(0))
        self._workers = multiprocessing.get_context("fork").Pool(self.cores, _start_worker, (problem,))

    def scores(
        self, candidates: Iterable[Candidate], part: WorkloadPart, deadline: float
    ) -> Iterator[tuple[Candidate, Score]]:
        """Yield, in order, the candidates whose simulation ends before the deadline."""
        for candidate, score in self._workers.imap(partial(_score, part, deadline), candidates):
            if score:
                yield candidate, score

    def close(self) -> None:
        self._workers.terminate()


_problem: TuningProblem  # set in each worker


def _start_worker(problem: TuningProblem) -> None:
    global _problem
    _problem = problem
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C


def _score(part: WorkloadPart, deadline: float, candidate: Candidate) -> tuple[Candidate, Score | None]:
    if time.monotonic() > deadline:
        return candidate, None
    try:
        return candidate, _problem.score(_problem.simulate(candidate, part, deadline))
    except OutOfTime:
        return candidate, None
