"""Routes that list slots, and that let another program advertise slots and run their jobs."""

from negotiator.daemon.http.queries import answer_query, is_slot_named
from negotiator.daemon.http.routing import ApiRequest, Document, RouteAccess, Routes
from negotiator.daemon.service import Service
from negotiator.pools.schedd.job_states import ASSIGNMENT

routes = Routes()


@routes.get("/slots")
def list_slots(service: Service, call: ApiRequest) -> Document:
    names, slots = call.texts("target"), service.pool.slots()
    return answer_query(
        call, [slot for slot in slots if not names or is_slot_named(slot.string("Name", ""), names)]
    )


@routes.post("/slots", RouteAccess.ADMINISTRATORS)
def advertise(service: Service, call: ApiRequest) -> None:
    service.local_pool.advertise(call.ads())


@routes.post("/slots/withdraw", RouteAccess.ADMINISTRATORS)
def withdraw(service: Service, call: ApiRequest) -> None:
    service.local_pool.withdraw(call.texts("target"))


@routes.get("/assignments", RouteAccess.ADMINISTRATORS)
def list_assignments(service: Service, call: ApiRequest) -> Document:
    jobs = [job for job in service.local_pool.jobs() if ASSIGNMENT in job]
    if names := call.texts("target"):
        places = ("RemoteHost", "MatchedSlot")
        jobs = [job for job in jobs if any(is_slot_named(job.string(place, ""), names) for place in places)]
    return answer_query(call, jobs)


@routes.post("/assignments/end", RouteAccess.ADMINISTRATORS)
def report_end(service: Service, call: ApiRequest) -> None:
    code, signal = call.integer("exit_code"), call.integer("signal", least=1)
    service.local_pool.report_end(call.required("job"), call.text("slot"), code, signal)
