"""Advice against cycles that are set up by other means: whole pools, and jobs written anew."""

import re

from hypothesis import event, given, settings
from hypothesis import strategies as st

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.model.gang.members import expand
from negotiator.model.jobs import job_id
from tests.advice.scenario import admit, node, template, why
from tests.cycle.gangs.world import gang
from tests.cycle.scenario import FITS, accounts, claimed, decide, jobs, pairs, reasons, slot

SIZES = st.tuples(st.integers(1, 6), st.integers(1, 4), st.integers(0, 2), st.sampled_from("ab"))
WORLDS = st.fixed_dictionaries(
    {
        "nodes": st.lists(st.tuples(SIZES, st.booleans()), max_size=3),
        "template": SIZES,
        "MaxCount": st.integers(0, 4),
        "added": st.just(()),
        "replicas": st.integers(1, 7),
        "is_gang": st.booleans(),
        "cpus": st.sampled_from([0.5, 1, 1, 2, 5]),
        "memory": st.sampled_from([64, 64, 1500, 3000]),
        "gpus": st.sampled_from([0, 0, 1, 2]),
        "Requirements": st.sampled_from(["true", "true", 'TARGET.Rack == "a"', 'TARGET.Rack == "c"']),
        "packs": st.booleans(),
        "ceiling": st.sampled_from([None, None, 3]),
        "DB_LIMIT": st.sampled_from([100, 100, 2, 0]),
        "GROUP_QUOTA_g": st.sampled_from([1000, 1000, 4]),
    }
)
UNITS = {"CPU": "cpus", "MB": "memory", "GPU": "gpus"}


def sized(name, size, **attributes):
    cpus, gigabytes, gpus, rack = size
    return node(name, cpus, gigabytes, gpus, Rack=rack, **attributes)


def present_pool(world):
    cpus, gigabytes, gpus, rack = world["template"]
    pool = [template("t", world["MaxCount"], cpus, gigabytes, gpus, Rack=rack, Requirements=parse(FITS))]
    for number, (size, is_busy) in enumerate(world["nodes"]):
        pool.append(sized(f"n{number}", (size[0] - is_busy, *size[1:])))
        if is_busy:
            pool.append(claimed(slot(f"slot1_1@n{number}", Memory=0, DynamicSlot=True), "bob"))
    return pool


def grown_pool(world):
    sizes = [size for size, _ in world["nodes"]] + [world["template"]] * world["MaxCount"]
    return [*(sized(f"n{number}", size) for number, size in enumerate(sizes)), *world["added"]]


def submission(world):
    asks = {f"Request{name}": world[name] for name in UNITS.values()}
    asks |= {
        "Requirements": parse(world["Requirements"]),
        "ConcurrencyLimits": "db",
        "AccountingGroup": "g.ann",
    }
    pack = "Pack = { [ By = TARGET.Rack ] }" if world["packs"] else ""
    ad = gang(f"Replicas = {world['replicas']}; {pack}") if world["is_gang"] else jobs("ann")[0]
    return expand(ad.updated(asks))


def rules(world):
    knobs = "".join(f"{name} = {world[name]}\n" for name in ("DB_LIMIT", "GROUP_QUOTA_g"))
    return {
        "policy": f"GROUP_NAMES = g\n{knobs}",
        "memory": accounts(**{"g.ann": {"ceiling": world["ceiling"]}}),
    }


def runs(world):
    return bool(decide(grown_pool(world), submission(world), **rules(world)).matches)


def following(fix, world):
    """The world after someone has read the sentence and done as it says."""
    amounts = {UNITS[unit]: float(number) for number, unit in re.findall(r"([\d.]+) (CPU|MB|GPU)", fix)}
    if found := re.match(r"Add (\d+) slot", fix):
        new = slot("", PartitionableSlot=True).updated(ClassAd(amounts))
        return world | {"added": [new.updated({"Name": f"slot1@new{n}"}) for n in range(int(found[1]))]}
    if found := re.match(r"Ask for at most (\d+) replica", fix):
        return world | {"replicas": int(found[1])}
    if found := re.match(r"Raise (?:the )?(\w+) .*?to (\d+)", fix):
        return world | {found[1]: int(found[2])}
    if found := re.match(r"In Requirements, change .* to (.*)\.|From Requirements", fix):
        return world | {"Requirements": found[1] or "true"}
    return world | ({"packs": False} if fix.startswith("Set Required = false") else amounts)


@settings(max_examples=60)
@given(WORLDS)
def test_just_what_never_matches_on_the_empty_grown_pool_is_rejected_and_every_fix_works(world):
    assessment = admit(present_pool(world), submission(world), **rules(world))
    event(assessment.verdict)

    if grown_pool(world):
        assert (assessment.verdict == "reject") == (not runs(world))
    for fix in assessment.fixes:
        assert runs(following(fix, world)), fix


@settings(max_examples=25)
@given(WORLDS, st.integers(0, 3))
def test_why_agrees_with_the_plan(world, rivals):
    pool, queue = present_pool(world), [*submission(world), *jobs("eve", rivals, cluster=20)]
    plan = decide(pool, queue, **rules(world))

    for name in {job_id(queue[0]), job_id(queue[-1])}:
        about = why(name, pool, queue, **rules(world))
        assert about.reason == reasons(plan).get(name)
        if about.reason:
            assert about.funnel[-1].left == 0
            assert about.funnel[0].left == sum(step.removed for step in about.funnel)
        else:
            assert f"would match it to {pairs(plan)[name]}" in about.summary
