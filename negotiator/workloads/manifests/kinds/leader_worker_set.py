"""Reads a LeaderWorkerSet: so many groups, each of one leader and its workers."""

from collections.abc import Iterator

from attrs import evolve

from negotiator.workloads.manifests import restarts
from negotiator.workloads.manifests.drafts import Draft, DraftConstraint, DraftRole
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Manifest, Object
from negotiator.workloads.manifests.membership import is_operator_gang, join_one_gang, labelled_membership
from negotiator.workloads.manifests.operator_setup import MASTER_ADDR, around
from negotiator.workloads.manifests.pod_rules import exclusive_rule
from negotiator.workloads.manifests.pods import read_pods
from negotiator.workloads.manifests.selectors import domain_of
from negotiator.workloads.manifests.template import PodTemplate

_PREFIX = "leaderworkerset.sigs.k8s.io"
_GROUP_KEY = f"{_PREFIX}/group-key"
_MAX_GROUPS = 10_000


def read_leader_worker_set(owner: Object, manifest: Manifest) -> Iterator[Draft]:
    """Yield a gang for each group, or the pods of all groups as plain jobs if nothing asks for gangs."""
    spec, group = owner.spec, owner.spec["leaderWorkerTemplate"]
    count, size = spec["replicas"].number(1, most=_MAX_GROUPS), group["size"].number(1, least=1)
    for unused in (spec["rolloutStrategy"], spec["networkConfig"]):
        unused.ignore()
    stated = {"leader": group["leaderTemplate"] or group["workerTemplate"], "worker": group["workerTemplate"]}
    templates = {name: _template(name, field, owner, size) for name, field in stated.items()}
    recreating = ("RecreateGroupOnPodRestart", "RecreateGroupAfterStart")
    policy = group["restartPolicy"].choice(*recreating, "None", "Default", default=recreating[0])
    rule = restarts.restarted() if policy in recreating else restarts.replaced()
    leader, workers = (_role(name, stated[name], templates[name], rule, manifest) for name in stated)
    workers.replicas = size - 1
    if spec["startupPolicy"].choice("LeaderCreated", "LeaderReady", default="") == "LeaderReady":
        workers.starts_after = [leader.name]
    roles = [leader, workers] if workers.replicas else [leader]
    if not group["leaderTemplate"]:
        _share_topology(roles)
    is_gang = manifest.runs_pods or any(
        templates[role.name].spec["schedulerName"].text("") == "volcano"
        or (role.pods and is_operator_gang(templates[role.name], role.pods, manifest))
        for role in roles
    )
    if key := owner.metadata["annotations"].entry(f"{_PREFIX}/exclusive-topology"):
        yield _exclusive_groups(owner, roles, count, key)
    elif is_gang:
        for number in range(count):
            name, own = owner.name + f"-{number}" * (count > 1), [evolve(role) for role in roles]
            join_one_gang(name, owner.field, own)
            yield Draft(name, owner.namespace, owner.field, own)
    else:
        all_groups = [evolve(role, replicas=role.replicas * count) for role in roles]
        yield Draft(owner.name, owner.namespace, owner.field, all_groups)


def _template(name: str, template: Field, owner: Object, size: int) -> PodTemplate:
    labels = {
        f"{_PREFIX}/name": owner.name,
        f"{_PREFIX}/worker-index": "0" if name == "leader" else "1",
        _GROUP_KEY: f"{owner.namespace}/{owner.name}",
    }
    variables = {
        "LWS_LEADER_ADDRESS": MASTER_ADDR,
        "LWS_GROUP_SIZE": size,
        "LWS_WORKER_INDEX": 0 if name == "leader" else f"$$([GangIndex%{max(size - 1, 1)}+1])",
    }
    return evolve(PodTemplate.at(template, owner, labels), setup=around("leader", variables))


def _role(
    name: str, origin: Field, template: PodTemplate, on_death: dict[str, object], manifest: Manifest
) -> DraftRole:
    pods = read_pods(template, manifest, defaults=on_death)
    for rule in pods.rules:
        keys = {term.key for selector in rule.selectors for term in selector.terms}
        named = keys.union(*(rule.origin[each].texts() for each in ("matchLabelKeys", "mismatchLabelKeys")))
        if named & {_GROUP_KEY, f"{_PREFIX}/group-index"}:
            rule.origin.warn("is not honoured: it tells the groups apart by a label")
            pods = evolve(pods, rules=tuple(each for each in pods.rules if each is not rule))
    return DraftRole(name, origin, 1, pods, membership=labelled_membership(template, manifest))


def _share_topology(roles: list[DraftRole]) -> None:
    """To Kueue, a group with one template is one pod set, so its topology binds the leader too."""
    for role in roles:
        if role.pods:
            shared = tuple(evolve(each, group=each.group or "group") for each in role.pods.constraints)
            for slicing in role.pods.slicings:
                slicing.origin.warn("is not honoured without a leaderTemplate")
            role.pods = evolve(role.pods, constraints=shared, slicings=())


def _exclusive_groups(owner: Object, roles: list[DraftRole], count: int, key: Field) -> Draft:
    """Make one gang whose inner gangs are the groups, each in a domain of its own."""
    by, rule = domain_of(key.text()), exclusive_rule(key, _GROUP_KEY, f"{owner.namespace}/{owner.name}")
    for role in roles:
        role.pods = role.pods and evolve(role.pods, rules=(*role.pods.rules, rule))
        if role.membership:
            role.membership.origin.warn("is not honoured: with an exclusive topology, each group is a gang")
    groups = DraftRole("group", owner.field, count, roles=roles, minimum=1, constraints=[DraftConstraint(by)])
    apart = DraftConstraint(by, roles=("leader",), max_per_domain=1)
    return Draft(owner.name, owner.namespace, owner.field, [groups], is_gang=True, constraints=[apart])
