"""Lets the gangs of one cycle share an evaluation, if their jobs agree on all the attributes that it read."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from classads.ad import ClassAd
from negotiator.cycle.arrays import Reads
from negotiator.cycle.state.cycle import Cycle

_T = TypeVar("_T")
_Keys = tuple[str, ...]


class Answers(Generic[_T]):
    """The answers to one question, by the attributes that were read and then by a job's values for them."""

    def __init__(self, state: object = None) -> None:
        self.state = state
        self._known: dict[_Keys, dict[Hashable, _T]] = {}

    def find(self, signature: Callable[[_Keys], Hashable]) -> tuple[_Keys, _T] | None:
        """Return the answer kept for a job like this one, after the names of the attributes that it read."""
        for keys, known in self._known.items():
            if (answer := known.get(signature(keys))) is not None:
                return keys, answer
        return None

    def add(self, signature: Callable[[_Keys], Hashable], work: Callable[[Reads], _T]) -> tuple[_Keys, _T]:
        reads: Reads = set()
        answer = work(reads)
        self._known.setdefault(keys := tuple(sorted(reads)), {})[signature(keys)] = answer
        return keys, answer


def reused(cycle: Cycle, question: Hashable, job: ClassAd, reads: Reads, work: Callable[[Reads], _T]) -> _T:
    """Return `work(reads)`, or its result for a similar job if no slot has changed since.

    The result is shared, so the caller must not change it.
    """
    if cycle.usage_is_looked_up:
        return work(reads)
    state = len(cycle.ledger.changed_rows), cycle.usage_described
    answers: Answers[_T] | None = cycle.gangs.shared.get(question)
    if answers is None or answers.state != state:
        answers = cycle.gangs.shared[question] = Answers(state)
    keys, answer = answers.find(job.signature) or answers.add(job.signature, work)
    reads.update(keys)
    return answer
