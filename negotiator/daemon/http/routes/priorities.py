"""Routes that list and change submitters' priorities."""

from collections.abc import Mapping

from attrs import evolve

from classads.errors import InputError
from negotiator.daemon.http.queries import answer_query
from negotiator.daemon.http.routing import ApiRequest, Document, RouteAccess, Routes
from negotiator.daemon.service import Service
from negotiator.model.memory import BEST_PRIORITY, Account
from negotiator.pools import clock
from negotiator.pools.accounting import accounting_ads
from negotiator.pools.schedd.callers import Denied

routes = Routes()

Accounts = Mapping[str, Account]


@routes.get("/priorities")
def list_priorities(service: Service, call: ApiRequest) -> Document:
    accounts = service.accounts()
    return answer_query(call, accounting_ads(accounts, service.cycles.last.plan, service.policy))


@routes.post("/priorities/set", RouteAccess.ADMINISTRATORS)
def set_priority(service: Service, call: ApiRequest) -> None:
    name, new = _submitter(service, call), Account(updated_at=clock.now())
    priority, factor = call.number("real_priority", least=BEST_PRIORITY), call.number("factor", least=1)
    ceiling, floor = call.number("ceiling", least=-1), call.number("floor", least=0)
    if (priority, factor, ceiling, floor) == (None,) * 4:
        raise InputError("there is nothing to set", fix="give real_priority, factor, ceiling or floor")

    def edit(accounts: Accounts) -> Accounts:
        old = accounts.get(name, new)
        changed = evolve(
            old,
            real_priority=priority or old.real_priority,
            factor=factor or old.factor,
            ceiling=old.ceiling if ceiling is None else None if ceiling < 0 else ceiling,
            floor=old.floor if floor is None else floor,
        )
        return {**accounts, name: changed}

    service.edit_accounts(edit)


@routes.post("/priorities/reset", RouteAccess.ADMINISTRATORS)
def reset_usage(service: Service, call: ApiRequest) -> None:
    only, now = _known_submitter(service, call) if call.text("submitter") else None, clock.now()

    def edit(accounts: Accounts) -> Accounts:
        return {
            name: evolve(account, accumulated_usage=0.0, slot_seconds=None, first_used_at=now)
            if only in (None, name)
            else account
            for name, account in accounts.items()
        }

    service.edit_accounts(edit)


@routes.post("/priorities/delete", RouteAccess.ADMINISTRATORS)
def delete_user(service: Service, call: ApiRequest) -> None:
    gone = _known_submitter(service, call)
    service.edit_accounts(
        lambda accounts: {name: account for name, account in accounts.items() if name != gone}
    )


def _submitter(service: Service, call: ApiRequest) -> str:
    name = call.required("submitter")
    is_whole = "@" in name or name in service.accounts()
    return name if is_whole else f"{name}@{service.policy.uid_domain}"


def _known_submitter(service: Service, call: ApiRequest) -> str:
    name = _submitter(service, call)
    if name not in service.accounts():
        raise Denied(f"{name} has no account")
    return name
