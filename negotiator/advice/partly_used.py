"""Partitionable slots as other jobs may leave them, for Requirements that hold only of a fuller slot."""

from collections.abc import Iterator, Mapping
from itertools import islice

from attrs import evolve

from classads.ad import ClassAd
from classads.nodes import Literal, walk
from negotiator.advice.blame import big_enough
from negotiator.advice.cases import Case
from negotiator.advice.clauses import clauses_of, names_in
from negotiator.advice.fixes.sizes import requests_of
from negotiator.model.resources import resources_of

_MOST_TRIED = 8


def runs_when_partly_used(case: Case) -> bool:
    slots, job = case.sample_slots(), case.jobs[0]
    if not (big_enough(slots, job) & slots.partitionable).any():
        return False
    return any(_with_left(case, left).obstacle() is None for left in islice(_remainders(job), _MOST_TRIED))


def _remainders(job: ClassAd) -> Iterator[dict[str, float]]:
    """Just what the job asks for, of all resources or of one, and then the amounts that it names."""
    asked = {"cpus": 1, **requests_of(job)}
    yield asked
    yield from ({name: amount} for name, amount in asked.items() if len(asked) > 1)
    for clause in clauses_of(job):
        amounts = (node.value for node in walk(clause) if isinstance(node, Literal))
        for amount in (each for each in amounts if isinstance(each, int) and not isinstance(each, bool)):
            yield from ({name: amount} for name in sorted(names_in(clause) & {"cpus", "memory", "gpus"}))


def _with_left(case: Case, left: Mapping[str, float]) -> Case:
    def used(slot: ClassAd) -> ClassAd:
        if not slot.flag("PartitionableSlot"):
            return slot
        free = resources_of(slot)
        return slot.updated({name: amount for name, amount in left.items() if amount < free.get(name, 0)})

    return evolve(
        case,
        pool=evolve(case.pool, slots=tuple(map(used, case.pool.slots))),
        templates=tuple(evolve(template, ad=used(template.ad)) for template in case.templates),
    )
