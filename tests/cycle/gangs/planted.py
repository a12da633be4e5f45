"""Gangs and pools that are built from a known placement, so that the gang is sure to fit.

A seed picks up to 8 roles, up to 64 machines in up to 8 racks, and a rule or none for each role. The members
are dealt out at random within those rules. The spare room is then added in one of two ways: each machine is
made that much larger than its load, or the machines come in a few sizes, are filled, and empty ones are
added.
"""

from collections import Counter
from random import Random

from tests.cycle.gangs.world import gang
from tests.cycle.scenario import pslot

RESOURCES = ("Cpus", "Memory", "GPUs")
RULES = ("none", "cap by machine", "skew by machine", "cap by rack", "skew by rack", "pack", "inner packs")
MEMORY = (1024, 2048, 4096, 8192, 12288, 16384, 24576)
SIZES = ((16, 65536, 2), (32, 98304, 4), (48, 131072, 4), (64, 262144, 8))


def planted(seed, spare=0.1):
    """Return slot ads, a gang ad, and the gang's size."""
    rng = Random(seed)
    is_tailored = rng.random() < 0.6
    count = rng.randint(4, 64 if is_tailored else int(64 / (1 + spare)))
    rack_count = rng.randint(1, min(8, count // 2))
    racks = [number % rack_count for number in range(count)]
    takes = [
        (rng.randint(1, 12), rng.choice(MEMORY), rng.choice((0, 0, 0, 1, 2)))
        for _ in range(rng.randint(1, 8))
    ]
    rules = _rules(rng, len(takes))
    if is_tailored:
        mean = rng.uniform(1.5, 8) * count / len(takes)
        homes = [_dealt(rng, rule, racks, max(1, round(mean * rng.uniform(0.5, 1.5)))) for rule in rules]
        sizes = [[int(load * (1 + spare)) for load in _load(homes, takes, n)] for n in range(count)]
    else:
        kinds = rng.sample(SIZES, rng.randint(1, 3))
        sizes = [rng.choice(kinds) for _ in range(count)]
        homes = _filled(rng, rules, racks, takes, sizes)
        while sum(size[0] for size in sizes[count:]) + min(kinds)[0] <= spare * sum(
            s[0] for s in sizes[:count]
        ):
            sizes.append(min(kinds))
            racks.append(rng.randrange(rack_count))
    roles = [
        _role(n, *each, racks) for n, each in enumerate(zip(rules, takes, homes, strict=True)) if each[2]
    ]
    whole = "; Pack = [ By = TARGET.Block ]" if rng.random() < 0.25 else ""
    names = rng.sample(range(len(sizes)), len(sizes))
    pool = [
        pslot(f"slot1@n{name:02}", 0, Rack=rack, Block="b").updated(dict(zip(RESOURCES, size, strict=True)))
        for name, rack, size in zip(names, racks, sizes, strict=True)
    ]
    return pool, gang(f"Roles = {{ {', '.join(roles)} }}{whole}"), sum(map(len, homes))


def _rules(rng, roles):
    """No rule at all, the same kind of rule in every role, or a mix."""
    allowed = rng.choice((RULES[:1], RULES[1:2], [rng.choice(RULES)], RULES, RULES))
    return [rng.choice(allowed) for _ in range(roles)]


def _dealt(rng, rule, racks, members):
    """Return a machine for each member of a role."""
    machines = range(len(racks))
    by_rack = [[n for n in machines if racks[n] == rack] for rack in sorted(set(racks))]
    if "machine" in rule:
        return (rng.sample(machines, len(machines)) * members)[:members]
    if "rack" in rule:
        return [rng.choice(rack) for rack in (rng.sample(by_rack, len(by_rack)) * members)[:members]]
    if rule == "pack":
        return rng.choices(rng.choice(by_rack), k=max(1, members // len(by_rack)))
    if rule == "inner packs":
        return [n for _ in range(max(1, members // 4)) for n in rng.choices(rng.choice(by_rack), k=4)]
    return rng.choices(machines, k=members)


def _filled(rng, rules, racks, takes, sizes):
    """Add members of random roles to random machines until next to nothing more fits."""
    homes, left = [[] for _ in rules], [list(size) for size in sizes]
    chosen_rack = [rng.choice(racks) for _ in rules]
    for _ in range(40 * len(sizes)):
        role = rng.randrange(len(rules))
        rack = chosen_rack[role] if rules[role] == "pack" else rng.choice(racks)
        options = [n for n in range(len(sizes)) if racks[n] == rack]
        if rules[role] in ("cap by machine", "skew by machine"):
            options = [n for n in options if homes[role].count(n) < 2]
        picks = rng.choices(options, k=4 if rules[role] == "inner packs" else 1) if options else []
        if all(
            have >= take * k
            for n, k in Counter(picks).items()
            for have, take in zip(left[n], takes[role], strict=True)
        ):
            for n in picks:
                left[n] = [have - take for have, take in zip(left[n], takes[role], strict=True)]
            homes[role] += picks
    return homes


def _load(homes, takes, machine):
    pairs = list(zip(homes, takes, strict=True))
    return [sum(own.count(machine) * take[n] for own, take in pairs) for n in range(len(RESOURCES))]


def _role(number, rule, take, homes, racks):
    """Write a role, with the strictest rule of its kind that the known placement keeps."""
    asks = "; ".join(f"Request{name} = {amount}" for name, amount in zip(RESOURCES, take, strict=True))
    head = f'Name = "r{number}"; {asks}'
    if rule == "inner packs":
        inner = 'Roles = [ Name = "w"; Replicas = 4 ]; Pack = [ By = TARGET.Rack ]'
        return f"[ {head}; Replicas = {len(homes) // 4}; {inner} ]"
    by, domains = ("Rack", racks) if "rack" in rule else ("Machine", range(len(racks)))
    counts = Counter(domains[machine] for machine in homes)
    most, least = max(counts.values()), min(counts[domain] for domain in domains)
    entry = {
        "none": "",
        "pack": "Pack = [ By = TARGET.Rack ]",
        "cap": f"Spread = [ By = TARGET.{by}; MaxPerDomain = {most} ]",
        "skew": f"Spread = [ By = TARGET.{by}; MaxSkew = {max(1, most - least)} ]",
    }[rule.split()[0]]
    return f"[ {head}; Replicas = {len(homes)}; {entry} ]"
