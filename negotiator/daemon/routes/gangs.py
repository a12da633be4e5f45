"""Gangs."""

from attrs import asdict

from negotiator.daemon.routing import Call, Routes
from negotiator.daemon.service import Service

routes = Routes()


@routes.get("/gangs")
def list_gangs(service: Service, call: Call) -> list[dict[str, object]]:
    return [asdict(status) for status in service.cycles.last.plan.gangs]
