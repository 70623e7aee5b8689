"""A short way through the app, for the routes that answer predictions."""

from collections.abc import Sequence

from fastapi import Request
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from service.web.problems import HANDLED, refuse


class Express:
    """Takes a POST straight to an endpoint that needs only the request, past FastAPI's routers and
    dependencies, which take longer than a prediction. Its usual route describes it in the docs."""

    def __init__(self, app: ASGIApp, routes: Sequence[Route]) -> None:
        self.app, self.routes = app, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        for route in self.routes if scope.get("method") == "POST" else ():
            if found := route.path_regex.match(scope["path"]):
                scope["route"], scope["path_params"] = route, found.groupdict()
                request = Request(scope, receive)
                try:
                    answer = await route.endpoint(request)
                except HANDLED as error:
                    answer = await refuse(request, error)
                break
        await answer(scope, receive, send)
