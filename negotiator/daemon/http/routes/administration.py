"""Routes about the daemon itself: info, metrics, reconfig and reschedule."""

import os
from importlib.metadata import version

from negotiator.api.messages import Info
from negotiator.daemon.http.routing import ApiRequest, Document, RouteAccess, Routes
from negotiator.daemon.service import Service
from policies.manifests import manifest_knobs

routes = Routes()

_VERSION = version("negotiator")


@routes.get("/info")
def info(service: Service, call: ApiRequest) -> Info:
    last = service.cycles.last
    return {
        "version": _VERSION,
        "pool": service.pool.name,
        "machine": service.machine,
        "uid_domain": service.policy.uid_domain,
        "caller": call.peer.name if call.peer else None,
        "administrator": bool(call.peer and call.peer.is_administrator),
        "pid": os.getpid(),
        "started_at": service.started_at,
        "cycles": last.number,
        "last_cycle_at": last.plan.now or None,
        "policy_files": list(service.options.policy_files),
        "manifest_knobs": manifest_knobs(service.policy),
    }


@routes.get("/metrics")
def metrics(service: Service, _call: ApiRequest) -> Document:
    return Document(service.metrics.text(), "text/plain; version=0.0.4")


@routes.post("/reconfig", RouteAccess.ADMINISTRATORS)
def reconfig(service: Service, _call: ApiRequest) -> None:
    service.reconfigure()


@routes.post("/reschedule", RouteAccess.USERS)
def reschedule(service: Service, _call: ApiRequest) -> None:
    service.reschedule()
