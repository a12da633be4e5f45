"""What must hold of every plan. Amounts and limits come from the ads, not from what the plan says of them."""

from collections import Counter, defaultdict
from fractions import Fraction

from classads import evaluate
from negotiator.model.gang.members import gang_key, gang_of
from negotiator.model.jobs import is_idle, job_key
from negotiator.model.plan import Cause


def check_plan(snapshot, policy, plan):
    _each_job_is_answered_once(snapshot, plan)
    _no_slot_is_overfilled(snapshot, policy, plan)
    _no_limit_is_passed(snapshot, policy, plan)
    _no_ceiling_is_passed(snapshot, policy, plan)
    _each_eviction_has_its_match(plan)
    _no_slot_gives_up_a_job_that_it_prefers(snapshot, plan)
    _no_gang_starts_below_its_minimum(snapshot, plan)
    _no_slot_is_reserved_twice(plan)


def _each_job_is_answered_once(snapshot, plan):
    answered = [match.key for match in plan.matches]
    answered += [(job, row.schedd) for row in plan.unmatched for job in row.jobs]
    assert len(answered) == len(set(answered))
    in_flight = {match.job for match in snapshot.memory.in_flight}
    idle = {job_key(job) for job in snapshot.jobs if is_idle(job) and "Roles" not in job}
    assert idle - in_flight <= set(answered)


def _no_slot_is_overfilled(snapshot, policy, plan):
    slots = {slot["Name"]: slot for slot in snapshot.slots}
    by_slot = defaultdict(list)
    for match in plan.matches:
        by_slot[match.slot].append(match)
    for name, matches in by_slot.items():
        slot = slots[name]
        if not slot.flag("PartitionableSlot"):
            assert len(matches) == 1 or slot.flag("WantAdRevaluate")
        elif policy.corrections.fill_slots or len(matches) > 1:
            freed = [slots.get(victim) for victim in {v for match in matches for v in match.victims}]
            taken = [_taken(slot, match.ad, snapshot.now) for match in matches]
            for resource in {resource for amounts in taken for resource in amounts}:
                if None not in freed and resource in slot:
                    room = sum(_exact(ad.number(resource, 0)) for ad in (slot, *freed))
                    assert sum(_exact(amounts[resource]) for amounts in taken) <= room


def _no_limit_is_passed(snapshot, policy, plan):
    slots, used, running = {slot["Name"]: slot for slot in snapshot.slots}, Counter(), Counter()
    for match in plan.matches:
        used.update(_limits(evaluate("MY.ConcurrencyLimits", match.ad, slots[match.slot], now=snapshot.now)))
    for slot in snapshot.slots if policy.negotiator_slot_constraint is None else ():
        running.update(_limits(slot.get("ConcurrencyLimits")))
    for name, amount in used.items():
        assert amount + running[name] <= policy.concurrency_limit(name) + 1e-9


def _no_ceiling_is_passed(snapshot, policy, plan):
    """It is checked where a slot weighs as much as its CPUs, as it does by default."""
    weights = {str(slot.expr("SlotWeight") or policy.slot_weight).lower() for slot in snapshot.slots}
    if not (policy.corrections.true_quotas and policy.negotiator_use_slot_weights and weights <= {"cpus"}):
        return
    slots, gained, held = {slot["Name"]: slot for slot in snapshot.slots}, Counter(), Counter()
    for match in plan.matches:
        slot = slots[match.slot]
        is_divided = slot.flag("PartitionableSlot")
        gained[match.submitter] += (
            _taken(slot, match.ad, snapshot.now)["cpus"] if is_divided else slot["Cpus"]
        )
    for slot in snapshot.slots if policy.negotiator_slot_constraint is None else ():
        if (
            slot.get("State") == "Claimed"
            and slot.get("Activity") != "Suspended"
            and "PreemptingUser" not in slot
        ):
            held[slot.string("AccountingGroup") or slot.string("RemoteUser")] += slot.number("Cpus", 0)
    for submitter, account in snapshot.memory.accounts.items():
        if submitter in gained and account.ceiling is not None and account.ceiling >= 0:
            assert gained[submitter] + held[submitter] <= account.ceiling + 1e-9


def _no_slot_gives_up_a_job_that_it_prefers(snapshot, plan):
    slots = {slot["Name"]: slot for slot in snapshot.slots}
    causes = {eviction.slot: eviction.reason for eviction in plan.evictions}
    for match in plan.matches:
        if match.victims == (match.slot,):
            slot = slots[match.slot]
            rank = evaluate("MY.Rank", slot, match.ad, now=snapshot.now)
            current = slot.number("PreemptingRank", slot.number("CurrentRank"))
            assert rank > current if causes[match.slot] is Cause.RANK else rank == current


def _each_eviction_has_its_match(plan):
    assert len(plan.evictions) == len({eviction.slot for eviction in plan.evictions})
    displaced = {slot for match in plan.matches for slot in match.victims}
    for eviction in plan.evictions:
        assert eviction.slot in displaced or eviction.reason in (Cause.GANG, Cause.POLICY)
        assert eviction.retires_at >= plan.now


def _no_gang_starts_below_its_minimum(snapshot, plan):
    started = Counter(gang_key(match.ad) for match in plan.matches if match.gang)
    gangs = {gang_key(match.ad): gang_of(match.ad) for match in plan.matches if match.gang}
    earlier = {record.key: set(record.postings) for record in snapshot.memory.gangs}
    for job in snapshot.jobs if started else ():
        if not is_idle(job):
            earlier.setdefault(gang_key(job), set()).add(job_key(job).id)
    for key, count in started.items():
        assert count + len(earlier.get(key, ())) >= gangs[key].minimum


def _no_slot_is_reserved_twice(plan):
    reserved = [slot for reservation in plan.reservations for slot in reservation.slots]
    assert len(reserved) == len(set(reserved))


def _taken(slot, job, now):
    """What the job asks for, or what the slot's consumption policy makes of that."""
    names = {*slot.string("MachineResources", "cpus memory disk gpus").lower().split()} - {"swap"}
    if all(f"Consumption{name}" in slot for name in names):
        amounts = {name: evaluate(f"MY.Consumption{name}", slot, job, now=now) for name in names}
    else:
        amounts = {name: evaluate(f"MY.Request{name}", job, slot, now=now) for name in names}
        amounts |= {} if "RequestCpus" in job else {"cpus": 1}
    return {
        name: max(0, amount) if isinstance(amount, int | float) else 0 for name, amount in amounts.items()
    }


def _limits(text):
    limits = Counter()
    for item in text.lower().replace(",", " ").split() if isinstance(text, str) else ():
        name, _, amount = item.partition(":")
        limits[name] += float(amount) if amount.replace(".", "", 1).isdigit() and float(amount) else 1
    return limits


def _exact(amount):
    return Fraction(str(amount))
