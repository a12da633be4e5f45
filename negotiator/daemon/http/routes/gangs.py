"""Routes that list, scale and update gangs."""

from attrs import asdict

from negotiator.api.messages import Submitted
from negotiator.daemon.gang_health import health_and_placements
from negotiator.daemon.http.advising import admit_submission
from negotiator.daemon.http.routing import ApiRequest, RouteAccess, Routes
from negotiator.daemon.service import Service
from negotiator.model.gang.state import GangStatus, RoleStatus
from negotiator.pools.gang_controller.status import GangHealth, RoleHealth

routes = Routes()


@routes.get("/gangs")
def list_gangs(service: Service, call: ApiRequest) -> list[dict[str, object]]:
    return [_gang_row(*pair) for pair in health_and_placements(service.pool, service.cycles.last.plan)]


@routes.post("/gangs/scale", RouteAccess.USERS)
def scale(service: Service, call: ApiRequest) -> Submitted:
    call.required("replicas")
    gang, role, replicas = call.required("gang"), call.text("role"), call.integer("replicas", least=0) or 0
    return {"jobs": service.local_pool.gangs.scale(call.caller, gang, role, replicas), "warnings": []}


@routes.post("/gangs/update", RouteAccess.USERS)
def update(service: Service, call: ApiRequest) -> Submitted:
    pool, ads = service.local_pool, call.ads()
    warnings = admit_submission(service, call, ads)
    return {"jobs": pool.gangs.update(call.caller, ads, call.text("directory")), "warnings": warnings}


def _gang_row(life: GangHealth, placement: GangStatus) -> dict[str, object]:
    placed = {role.name: role for role in placement.roles}
    return {
        **asdict(placement),
        "phase": life.phase,
        "placement": placement.phase,
        "minimum": life.minimum,
        **asdict(life.counts),
        "roles": [_role_row(name, role, placed.get(name)) for name, role in life.roles.items()],
        "conditions": [asdict(condition) for condition in life.conditions],
        "requeues": life.requeues,
        "requeue_at": life.requeue_at,
        "restarts": life.restarts,
    }


def _role_row(name: str, role: RoleHealth, placed: RoleStatus | None) -> dict[str, object]:
    return {
        "name": name,
        "phase": role.phase,
        "wanted": role.wanted,
        "minimum": role.minimum,
        **asdict(role.counts),
        "slots": placed.slots if placed else (),
    }
