"""Seeded nodes and pods that use each field by which kube-scheduler filters nodes."""

HOST, ZONE, RACK = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "example.com/rack"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NAMESPACES = ("red", "blue")
_APPS, _TIERS = ("web", "db", "cache"), ("front", "back")
_EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
_CORDON = "node.kubernetes.io/unschedulable"


def _some(rng, **chances):
    """The fields that chance keeps. Each is given as its chance and a function that makes its value."""
    return {name: make() for name, (chance, make) in chances.items() if rng.random() < chance}


def _several(rng, make):
    return [make(rng) for _ in range(rng.choice((1, 1, 1, 2)))]


def node(rng, name):
    offered = {ZONE: ("a", "b", "c"), RACK: ("r1", "r2"), "disk": ("ssd", "hdd", "SSD", ""), "gen": "2379x"}
    labels = {key: rng.choice(values) for key, values in offered.items() if rng.random() < 0.85}
    taints = [
        {"key": key, "value": rng.choice(("x", "y", "")), "effect": rng.choice(_EFFECTS)}
        for key in ("team", "spot")
        if rng.random() < 0.15
    ]
    is_cordoned = rng.random() < 0.05
    resources = {
        "cpu": rng.choice(("2", "3500m", "6", "8", "16")),
        "memory": rng.choice(("4Gi", "6G", "16Gi", "32Gi")),
        "ephemeral-storage": rng.choice(("10Gi", "100G")),
        "pods": rng.choice(("3", "110", "110")),
        **{name: rng.choice("124") for name in ("nvidia.com/gpu", "example.com/fpga") if rng.random() < 0.4},
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name, **labels}},
        "spec": {
            "taints": taints + [{"key": _CORDON, "effect": "NoSchedule"}] * is_cordoned,
            "unschedulable": is_cordoned,
        },
        "status": {"allocatable": resources, "capacity": resources},
    }


def pod(rng, name, nodes, *, rules=0.3, selectors=0.12, namespace=None):
    """`rules` is the chance of each kind of rule about other pods, and `selectors` of each about nodes."""
    labels = {"app": rng.choice(_APPS), **_some(rng, tier=(0.6, lambda: rng.choice(_TIERS)))}
    affinity = _some(
        rng,
        nodeAffinity=(selectors, lambda: {REQUIRED: {"nodeSelectorTerms": _node_terms(rng, nodes)}}),
        podAffinity=(rules * 0.5, lambda: {REQUIRED: _several(rng, lambda _: _pod_term(rng, labels))}),
        podAntiAffinity=(rules, lambda: {REQUIRED: _several(rng, lambda _: _pod_term(rng, labels))}),
    )
    spec = _some(
        rng,
        initContainers=(0.2, lambda: [_init_container(rng, f"i{n}") for n in range(rng.randint(1, 3))]),
        nodeSelector=(
            selectors,
            lambda: rng.choice(({ZONE: "a"}, {"disk": "ssd"}, {"disk": ""}, {RACK: "r1"})),
        ),
        tolerations=(0.4, lambda: _several(rng, _toleration)),
        topologySpreadConstraints=(rules, lambda: _spreads(rng, labels)),
    )
    containers = [_container(rng, f"c{n}") for n in range(rng.choice((1, 1, 2)))]
    if rng.random() < rules * 0.7:
        containers[0]["ports"] = [port := _port(rng)]
        if rng.random() < 0.25:
            spec["hostNetwork"] = bool(port.pop("hostPort"))
    metadata = {"name": name, "namespace": namespace or rng.choice((*NAMESPACES, "red", "red"))}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {**metadata, "labels": labels},
        "spec": {"containers": containers, "affinity": affinity, **spec},
    }


def related(rng, own, other):
    """A small pod of one application, with rules about it, about the other one, or about both."""

    def term():
        selected = rng.choice(([own], [other], [other], [own, other]))
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": sorted(selected)}]}
        return {"labelSelector": selector, "topologyKey": rng.choice((HOST, ZONE))}

    affinity = _some(
        rng,
        podAffinity=(0.3, lambda: {REQUIRED: [term()]}),
        podAntiAffinity=(0.45, lambda: {REQUIRED: [term()]}),
    )
    spreads = [term() | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}] * (rng.random() < 0.3)
    spec = {
        "containers": [{"name": "c", "image": "example", "resources": {"requests": {"cpu": "1"}}}],
        "tolerations": [{"operator": "Exists"}],
        "affinity": affinity,
        "topologySpreadConstraints": spreads,
    }
    return {"metadata": {"namespace": "red", "labels": {"app": own}}, "spec": spec}


def _container(rng, name):
    amounts = _some(
        rng,
        cpu=(0.7, lambda: rng.choice(("0", "100m", "500m", "500m", "1", "1.5", "2"))),
        memory=(0.6, lambda: rng.choice(("128Mi", "1Gi", "1e9", "2G", "2Gi"))),
        **{"ephemeral-storage": (0.1, lambda: rng.choice(("4Gi", "10Gi", "20G")))},
    )
    devices = {
        name: rng.choice("012") for name in ("nvidia.com/gpu", "example.com/fpga") if rng.random() < 0.04
    }
    is_limit_only = rng.random() < 0.25
    resources = {"limits": amounts | devices} if is_limit_only else {"requests": amounts, "limits": devices}
    return {"name": name, "image": "example", "resources": resources}


def _init_container(rng, name):
    ports = [{"containerPort": 81, "hostPort": 81}] if name == "i0" and rng.random() < 0.3 else []
    return _container(rng, name) | {"ports": ports} | _some(rng, restartPolicy=(0.4, lambda: "Always"))


def _port(rng):
    number = rng.choice((80, 80, 81))
    return {"containerPort": number, "hostPort": number} | _some(
        rng,
        protocol=(0.2, lambda: "UDP"),
        hostIP=(0.3, lambda: rng.choice(("0.0.0.0", "192.0.2.1", "192.0.2.2"))),
    )


def _toleration(rng):
    key = rng.choice(("team", "team", "spot", _CORDON, ""))
    if key and rng.random() < 0.5:
        stated = {"key": key, "value": rng.choice(("x", "y", ""))}
    else:
        stated = {"key": key, "operator": "Exists"}
    return stated | _some(rng, effect=(0.5, lambda: rng.choice(_EFFECTS)))


def _expression(rng, offered):
    key = rng.choice(sorted(offered))
    operator = rng.choice(("In", "In", "NotIn", "Exists", "DoesNotExist"))
    values = rng.sample(offered[key], rng.randint(1, 2)) if operator.endswith("In") else []
    return {"key": key, "operator": operator, "values": values}


def _node_terms(rng, nodes):
    def expression(_):
        if rng.random() < 0.25:
            return {"key": "gen", "operator": rng.choice(("Gt", "Lt")), "values": [rng.choice("37")]}
        return _expression(rng, {ZONE: "abc", "disk": ("ssd", "hdd"), HOST: nodes})

    def field():
        return [
            {"key": "metadata.name", "operator": rng.choice(("In", "NotIn")), "values": [rng.choice(nodes)]}
        ]

    return _several(
        rng,
        lambda _: _some(
            rng, matchExpressions=(0.9, lambda: _several(rng, expression)), matchFields=(0.2, field)
        ),
    )


def _selecting(rng, labels):
    """A term's selector and topology key. It most often selects the pod's own application."""
    selectors = (
        *[{"matchLabels": {"app": labels["app"]}}] * 8,
        *[{"matchLabels": {"app": rng.choice(_APPS)}}] * 6,
        *[{"matchExpressions": [_expression(rng, {"app": _APPS, "tier": _TIERS})]}] * 4,
        {},
        None,
    )
    selector = rng.choice(selectors)
    term = {"labelSelector": selector, "topologyKey": rng.choice((HOST, HOST, ZONE, ZONE, RACK))}
    if selector and "matchLabels" in selector and rng.random() < 0.2:
        term["matchLabelKeys"] = ["tier"]
    return term


def _pod_term(rng, labels):
    term = _selecting(rng, labels)
    if "matchLabelKeys" in term and rng.random() < 0.5:
        term["mismatchLabelKeys"] = term.pop("matchLabelKeys")
    by_name = {"matchLabels": {"kubernetes.io/metadata.name": rng.choice(NAMESPACES)}}
    return term | _some(
        rng,
        namespaces=(0.12, lambda: rng.sample(NAMESPACES, rng.randint(1, 2))),
        namespaceSelector=(0.12, lambda: rng.choice(({}, by_name))),
    )


def _spreads(rng, labels):
    by_key = {term["topologyKey"]: term for term in _several(rng, lambda _: _selecting(rng, labels))}
    for term in by_key.values():
        term |= {"maxSkew": rng.choice((1, 1, 1, 2)), "whenUnsatisfiable": "DoNotSchedule"}
        term |= _some(
            rng,
            minDomains=(0.2, lambda: rng.randint(1, 4)),
            nodeAffinityPolicy=(0.3, lambda: rng.choice(("Honor", "Ignore"))),
            nodeTaintsPolicy=(0.4, lambda: rng.choice(("Honor", "Ignore"))),
        )
    return list(by_key.values())
