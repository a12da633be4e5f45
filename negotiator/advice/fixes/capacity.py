"""Fixes for an administrator: raise a limit, or add slots."""

from collections.abc import Iterator, Sequence

from attrs import evolve

from classads.ad import ClassAd
from negotiator.advice.fixes.bisection import Works, smallest
from negotiator.advice.fixes.sizes import jobs_by_role, requests_of
from negotiator.advice.templates import SlotTemplate, new_slot
from negotiator.advice.what_if import Trial
from negotiator.cycle.accounting.groups import group_tree
from negotiator.cycle.jobs.limits import fixed_limits
from negotiator.model.jobs import submitter_of
from negotiator.model.wording import amounts_text, counted

_HIGHEST_LIMIT = 2**30


def more_of_a_template(trial: Trial, works: Works) -> Iterator[str]:
    for template in trial.templates:
        if (count := _least_count(trial, works, template)) is not None:
            yield f"Raise MaxCount to {count} in the template {template.name}."


def new_slots(trial: Trial, works: Works) -> Iterator[str]:
    """Suggest adding slots of a new size, each large enough for any one of the jobs."""
    asked = [requests_of(job) for job in jobs_by_role(trial).values()]
    size = {name: max(each.get(name, 0) for each in asked) for name in sorted({"cpus"}.union(*asked))}
    size["cpus"] = size["cpus"] or 1
    stated = ClassAd({**size, "MachineResources": " ".join(size), "PartitionableSlot": True})
    template = SlotTemplate("new", new_slot(stated, "new", trial.pool.slots), 0, 0)
    if (count := _least_count(trial, works, template)) is not None:
        yield f"Add {counted(count, 'slot')} with {amounts_text(size)}{' each' * (count > 1)}."


def higher_ceiling(trial: Trial, works: Works) -> Iterator[str]:
    name, memory = submitter_of(trial.jobs[0], trial.policy.uid_domain), trial.pool.memory
    account = memory.accounts.get(name)
    if account is None or account.ceiling is None:
        return

    def works_with(ceiling: int) -> bool:
        accounts = {**memory.accounts, name: evolve(account, ceiling=ceiling)}
        return works(evolve(trial, pool=evolve(trial.pool, memory=evolve(memory, accounts=accounts))))

    if (ceiling := smallest(works_with, int(account.ceiling) + 1, _HIGHEST_LIMIT)) is not None:
        yield f"Raise the ceiling of {name} to {ceiling}."


def higher_quota(trial: Trial, works: Works) -> Iterator[str]:
    """Suggest a higher quota for the job's group, and for its parent groups too if that is not enough."""
    home = group_tree(trial.policy).home_of(submitter_of(trial.jobs[0], trial.policy.uid_domain))
    knobs = [f"GROUP_QUOTA_{group.name}" for group in home.lineage() if group.parent]
    for count in range(1, len(knobs) + 1):
        if fix := _raised(trial, works, knobs[:count]):
            yield fix
            return


def higher_limits(trial: Trial, works: Works) -> Iterator[str]:
    knobs = sorted({f"{name.upper()}_LIMIT" for job in trial.jobs for name in fixed_limits(job)})
    fixes = [fix for knob in knobs if (fix := _raised(trial, works, [knob]))]
    yield from fixes or filter(None, [_raised(trial, works, knobs) if len(knobs) > 1 else None])


def merged_slots(trial: Trial, works: Works) -> Iterator[str]:
    """Suggest ALLOW_PSLOT_PREEMPTION. Without it, a wide job cannot evict several smaller ones."""
    policy = trial.policy
    if policy.allow_pslot_preemption or not any(slot.flag("DynamicSlot") for slot in trial.pool.slots):
        return
    early = evolve(policy, negotiator_consider_early_preemption=True)
    merging = evolve(early, allow_pslot_preemption=True)
    if works(evolve(trial, policy=merging)) and not works(evolve(trial, policy=early)):
        yield "Set ALLOW_PSLOT_PREEMPTION = True, so that it may evict several smaller jobs once they retire."


def _least_count(trial: Trial, works: Works, template: SlotTemplate) -> int | None:
    others = [other for other in trial.templates if other is not template]

    def works_with(count: int) -> bool:
        templates = (*others, evolve(template, max_count=count))
        return works(evolve(trial, templates=templates))

    return smallest(works_with, template.max_count + 1, template.live + trial.needed)


def _raised(trial: Trial, works: Works, knobs: Sequence[str]) -> str | None:
    def works_with(value: int) -> bool:
        edited = trial.policy.overridden(dict.fromkeys(knobs, str(value)))
        return works(evolve(trial, policy=evolve(trial.policy, groups=edited.groups, limits=edited.limits)))

    value = smallest(works_with, 1, _HIGHEST_LIMIT)
    return None if value is None else f"Raise {' and '.join(knobs)} to {value}."
