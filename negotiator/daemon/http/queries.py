"""Selects ads for a query, and projects the attributes that it asks for."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from classads.ad import ClassAd
from classads.allowance import EvaluationAllowance
from classads.errors import InputError
from classads.nodes import Expr
from classads.parser import parse_old
from classads.scalar import evaluate
from classads.values import is_true
from negotiator.daemon.http.routing import ApiRequest, Document
from negotiator.model.jobs import cluster_of, job_id
from negotiator.pools import clock

STEPS_OF_A_QUERY = 2_000_000

_JOB_OR_CLUSTER = re.compile(r"([0-9]{1,18})(?:\.([0-9]{1,18})?)?")


def answer_query(call: ApiRequest, ads: Iterable[ClassAd]) -> Document:
    """Answer with the ads that pass `constraint`, up to `limit`, projected by `attribute` and `value`."""
    chosen = islice(constrained(call, ads), call.integer("limit", least=0))
    with EvaluationAllowance(total=STEPS_OF_A_QUERY):
        return call.answer_with(map(_projection(call), chosen))


def constrained(call: ApiRequest, ads: Iterable[ClassAd]) -> Iterator[ClassAd]:
    text = call.text("constraint")
    if text is None:
        return iter(ads)
    constraint, now = _parsed(text, "the constraint"), clock.now()
    return (ad for ad in ads if is_true(evaluate(constraint, ad, now=now)))


def job_targets(call: ApiRequest) -> list[str]:
    """Return the request's `target` parameters, with job ids normalized ("07.0" becomes "7.0")."""
    targets = []
    for target in call.texts("target"):
        found = _JOB_OR_CLUSTER.fullmatch(target)
        targets.append(".".join(str(int(part)) for part in found.groups() if part) if found else target)
    return targets


def clusters_named(targets: Sequence[str]) -> set[int]:
    """Return the clusters of the targets, or an empty set if any target is not a job or cluster id."""
    found = [_JOB_OR_CLUSTER.fullmatch(target) for target in targets]
    return {int(one[1]) for one in found if one} if all(found) else set()


def names_of_job(job: ClassAd) -> tuple[str, ...]:
    """Return every target that selects this job: its id, cluster, owner, user and gang."""
    name, gang = job_id(job), job.string("GangName", "")
    return (
        name,
        cluster_of(name),
        job.string("Owner", ""),
        job.string("User", ""),
        "" if is_id(gang) else gang,
    )


def is_id(target: str) -> bool:
    """Whether a target is a job or a cluster, and not a user or a gang."""
    return _JOB_OR_CLUSTER.fullmatch(target) is not None


def jobs_named(targets: Sequence[str], jobs: Iterable[ClassAd]) -> Iterable[ClassAd]:
    wanted = set(targets)
    if clusters := clusters_named(targets):  # a cheap filter before the exact test
        jobs = (job for job in jobs if (entry := job.entry("clusterid")) and entry.value in clusters)
    return (job for job in jobs if not wanted.isdisjoint(names_of_job(job))) if wanted else jobs


def is_slot_named(slot: str, names: Iterable[str]) -> bool:
    """Whether any of `names` is the slot's name, or its machine's name with or without the domain."""
    machine = slot.lower().rpartition("@")[2]
    return any(name.lower() in (slot.lower(), machine, machine.partition(".")[0]) for name in names)


def _projection(call: ApiRequest) -> Callable[[ClassAd], ClassAd]:
    attributes, now = call.texts("attribute"), clock.now()
    pairs = (value.partition("=") for value in call.texts("value"))
    values = {name: _parsed(text, "an expression") for name, _, text in pairs}

    def project(ad: ClassAd) -> ClassAd:
        results = {name: evaluate(expr, ad, now=now) for name, expr in values.items()}
        return ad.projected(attributes).updated(results) if results else ad.projected(attributes)

    return project if attributes or values else lambda ad: ad


def _parsed(text: str, what: str) -> Expr:
    try:
        return parse_old(text)
    except InputError as error:
        error.cause = f"in {what}: {error.cause}"
        raise
