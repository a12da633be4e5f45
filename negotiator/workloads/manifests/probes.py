"""Converts a container's `readinessProbe` to a `ReadinessProbe`."""

from negotiator.model.gang.probe import READINESS_PROBE
from negotiator.workloads.manifests.fields import Field

_TIMING = {
    "InitialDelay": "initialDelaySeconds",
    "Period": "periodSeconds",
    "Timeout": "timeoutSeconds",
    "SuccessThreshold": "successThreshold",
    "FailureThreshold": "failureThreshold",
}


def probe_attributes(container: Field) -> dict[str, object]:
    for unused in filter(None, (container["livenessProbe"], container["startupProbe"])):
        unused.warn("is not run: only a readinessProbe is")
    probe = container["readinessProbe"].ignore()
    if not probe or (test := _test(probe, container)) is None:
        return {}
    timing = {name: probe[field].number(0) for name, field in _TIMING.items()}  # 0 stands for the default
    return {READINESS_PROBE: test | {name: value for name, value in timing.items() if value}}


def _test(probe: Field, container: Field) -> dict[str, object] | None:
    if command := probe["exec"]["command"].texts():
        return {"Command": command}
    request, target = probe["httpGet"], probe["httpGet"] or probe["tcpSocket"]
    if not target:
        probe.warn("is not honoured: only exec, httpGet and tcpSocket are. The pod is ready once it runs")
        return None
    if target["host"].text("localhost") not in ("localhost", "127.0.0.1"):
        target["host"].warn("is not honoured: the probe goes to the pod's own machine")
    test: dict[str, object] = {"Port": _port(target["port"], container)}
    if request:
        test["Path"] = "/" + request["path"].text("").removeprefix("/")
        test["Https"] = request["scheme"].choice("HTTP", "HTTPS", default="HTTP") == "HTTPS"
        headers = request["httpHeaders"].items()
        test["Headers"] = [f"{each['name'].text()}: {each['value'].text('')}" for each in headers]
    return test


def _port(port: Field, container: Field) -> int:
    named = (
        each["containerPort"] for each in container["ports"].items() if each["name"].text("") == port.text()
    )
    return next(named, port).number(0, least=1, most=65_535)
