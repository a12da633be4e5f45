"""The route of the status page."""

from negotiator.daemon.page.rendering import HEADERS, status_page
from negotiator.daemon.routing import Call, Document, Routes
from negotiator.daemon.service import Service

routes = Routes()


@routes.get("/")
def page(service: Service, _call: Call) -> Document:
    return Document(status_page(service), "text/html", HEADERS)
