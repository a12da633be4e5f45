"""The route of the status page."""

from negotiator.daemon.http.routing import ApiRequest, Document, Routes
from negotiator.daemon.page.rendering import HEADERS, status_page
from negotiator.daemon.service import Service

routes = Routes()


@routes.get("/")
def page(service: Service, _call: ApiRequest) -> Document:
    return Document(status_page(service), "text/html", HEADERS)
