"""The trigger service: it starts runs from requests and from the clock, and calls nobody."""

from sabar.runtime.hosting.platform import Platform, Service
from sabar.runtime.hosting.web.fast_routes import FastRoute
from sabar_trigger import wiring
from sabar_trigger.completions import routes as completions
from sabar_trigger.mcp_server import routes as mcp_server
from sabar_trigger.push import routes as push

ROUTERS = [push.router, completions.router, mcp_server.router]


def build(platform: Platform) -> Service:
    scheduler = wiring.scheduler(platform)
    return Service(
        routers=ROUTERS,
        shortcuts=[FastRoute(push.PATH, wiring.push_handler(platform).serve)],
        prepare=[scheduler.prepare],
        loops=[scheduler.run],
    )
