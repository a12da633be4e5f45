"""The search of `tune`.

It tries each setting alone, then combines and varies the best for some rounds, on the first part of the
workload. The best few are then simulated on the whole workload, where the winner is improved step by step.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from random import Random

from attrs import frozen

from negotiator.simulation.tuning.settings import LONGEST_DELAY, Candidate, Dimension, Setting, dimensions
from negotiator.simulation.tuning.trials import Score, Trials, TuningProblem, WorkloadPart

_ROUND_SIZE = 10
_MOST_ROUNDS = 12
_ROUNDS_WITHOUT_GAIN = 4
_PARENTS = 6
_FEW_CHOICES = 3
_FINALISTS = 8
_TIME_FOR_SEARCH = 0.7  # of the budget; the rest is for the finalists
_GUEST_WAIT_FACTOR = 1.5


@frozen
class Tuning:
    """The result of a search. `best` is None if no policy that was tried meets the bound."""

    best: Candidate | None
    base: Candidate
    scores: Mapping[WorkloadPart, Mapping[Candidate, Score]]
    trade_off: Sequence[Candidate]  # on the whole workload, each waits longer and loses less than the last
    ran_out_of_time: bool


def tune(
    problem: TuningProblem, stock: bool, seed: int, seconds: float, progress: Callable[[int, int], None]
) -> Tuning:
    """Search for at most `seconds`. Raises `OutOfTime` if one simulation takes half of that."""
    started = time.monotonic()
    base = problem.simulate((), WorkloadPart.WHOLE, started + seconds / 2)
    with closing(Trials(problem)) as trials:
        search = _Search(problem, trials, dimensions(problem.policy, base, problem.bound, stock), seed)
        search.scores[WorkloadPart.WHOLE][search.base] = problem.score(base)
        search.on_score = lambda: progress(int(time.monotonic() - started), int(seconds))
        search.explore(started + seconds * _TIME_FOR_SEARCH)
        return search.decide(started + seconds)


class _Search:
    def __init__(
        self, problem: TuningProblem, trials: Trials, choices: Sequence[Dimension], seed: int
    ) -> None:
        self.base: Candidate = (None,) * len(choices)
        self.scores: dict[WorkloadPart, dict[Candidate, Score]] = {part: {} for part in problem.parts}
        self.on_score: Callable[[], None] = lambda: None
        self._bound, self._trials, self._choices, self._random = problem.bound, trials, choices, Random(seed)
        self._ran_out_of_time = False

    def explore(self, deadline: float) -> None:
        singles = [
            _with(self.base, place, setting)
            for place, choices in enumerate(self._choices)
            for setting in choices[1:]
        ]
        self._random.shuffle(singles)  # so that a short budget still reaches every kind of setting
        self._try([self.base, self._strictest(), *singles], WorkloadPart.SEARCHED, deadline)
        stale = 0
        for _ in range(_MOST_ROUNDS):
            if self._ran_out_of_time or stale >= _ROUNDS_WITHOUT_GAIN:
                return
            ranked = self._ranked(WorkloadPart.SEARCHED)
            nearby = [*self._neighbours(ranked[0]), *self._variations(ranked[:_PARENTS])]
            self._try(nearby, WorkloadPart.SEARCHED, deadline)
            stale = stale + 1 if self._ranked(WorkloadPart.SEARCHED)[0] == ranked[0] else 0

    def decide(self, deadline: float) -> Tuning:
        whole, searched = WorkloadPart.WHOLE, WorkloadPart.SEARCHED
        ranked, front = self._ranked(searched), self._trade_off(searched)
        sample = front[:: len(front) // _FINALISTS + 1]
        self._try([*ranked[:_FINALISTS], *sample, *front[-1:], self._strictest()], whole, deadline)
        if self._best() is None:
            by_wait = sorted(ranked, key=lambda candidate: self.scores[searched][candidate].sponsor_wait_p95)
            self._try(by_wait[: 2 * _FINALISTS], whole, deadline)
        best = None
        while (better := self._best()) is not None and better != best:
            best = better
            self._try(self._neighbours(best), whole, deadline)
        for part in self.scores:  # the report needs these, even past the deadline
            self._try([self.base, best or self.base], part, float("inf"))
        return Tuning(best, self.base, self.scores, self._trade_off(whole), self._ran_out_of_time)

    def _try(self, candidates: Sequence[Candidate], part: WorkloadPart, deadline: float) -> None:
        known = self.scores[part]
        new = [candidate for candidate in dict.fromkeys(candidates) if candidate not in known]
        for candidate, score in self._trials.scores(new, part, deadline):
            known[candidate] = score
            self.on_score()
        self._ran_out_of_time |= not all(candidate in known for candidate in new)

    def _strictest(self) -> Candidate:
        """Return the candidate that undoes whatever the given policy does to protect guests."""
        return tuple(
            next((each for each in choices if each and each.is_off), None) for choices in self._choices
        )

    def _neighbours(self, candidate: Candidate) -> list[Candidate]:
        """Return the candidate with one setting added, moved to the next value, or dropped."""
        alone = [each for each in self._ranked(WorkloadPart.SEARCHED) if sum(map(bool, each)) == 1]
        found = []
        for place, choices in enumerate(self._choices):
            if current := choices.index(candidate[place]):
                values = [None, *choices[current - 1 : current + 2]]
            elif len(choices) <= _FEW_CHOICES:  # such as the victim, which matters only beside a guard
                values = list(choices)
            else:
                values = [each[place] for each in alone if each[place]][:1]
            found += [_with(candidate, place, value) for value in values]
        return found

    def _variations(self, parents: Sequence[Candidate]) -> list[Candidate]:
        """Return untried candidates, each a parent with one or two settings changed."""
        found: dict[Candidate, None] = {}
        for _ in range(100 * _ROUND_SIZE):
            candidate = min(self._random.choices(parents, k=2), key=parents.index)
            for place in self._random.sample(range(len(candidate)), self._random.choice((1, 1, 2))):
                choices = self._choices[place]
                current = choices.index(candidate[place])
                nearby = choices[max(0, current - 1) : current + 2]
                others = [parent[place] for parent in parents]
                candidate = _with(
                    candidate, place, self._random.choice(self._random.choice((choices, nearby, others)))
                )
            if candidate not in self.scores[WorkloadPart.SEARCHED]:
                found[candidate] = None
            if len(found) == _ROUND_SIZE:
                break
        return list(found)

    def _serves_guests(self, score: Score, part: WorkloadPart) -> bool:
        """Whether guests still get their work done. Shutting them out would lose no work at all."""
        base = self.scores[part].get(self.base, score)
        longest = _GUEST_WAIT_FACTOR * base.guest_wait_mean + LONGEST_DELAY
        return score.completed >= base.completed and score.guest_wait_mean <= longest

    def _meets_bound(self, score: Score) -> bool:
        return score.sponsor_wait_p95 <= self._bound and score.sponsor_late <= 0.05

    def _ranked(self, part: WorkloadPart) -> list[Candidate]:
        """Return the candidates that meet the bound by their loss, and then the others by their wait."""

        def order(candidate: Candidate) -> tuple[bool, float, float, int]:
            score = self.scores[part][candidate]
            miss = 0 if self._meets_bound(score) else max(score.sponsor_wait_p95, self._bound + 1)
            loss = float(f"{score.loss:.2g}")  # a simpler file beats a slightly smaller loss
            return not self._serves_guests(score, part), miss, loss, sum(map(bool, candidate))

        return sorted(
            self.scores[part], key=lambda candidate: (*order(candidate), self.scores[part][candidate].loss)
        )

    def _best(self) -> Candidate | None:
        scores = self.scores[WorkloadPart.WHOLE]
        return next(
            (each for each in self._ranked(WorkloadPart.WHOLE) if self._meets_bound(scores[each])), None
        )

    def _trade_off(self, part: WorkloadPart) -> list[Candidate]:
        """Return the candidates that no other beats in both the sponsor's wait and the loss, by wait."""
        scores, front = self.scores[part], list[Candidate]()
        for candidate in sorted(self._ranked(part), key=lambda each: scores[each].sponsor_wait_p95):
            score = scores[candidate]
            if self._serves_guests(score, part) and (not front or score.loss < 0.95 * scores[front[-1]].loss):
                if front and score.sponsor_wait_p95 == scores[front[-1]].sponsor_wait_p95:
                    front.pop()
                front.append(candidate)
        return front


def _with(candidate: Candidate, place: int, setting: Setting | None) -> Candidate:
    return (*candidate[:place], setting, *candidate[place + 1 :])
