from sabar.runtime.hosting.platform import Platform, Service
from sabar.runtime.hosting.web.fast_routes import FastRoute
from sabar_trigger.completions import routes as completions
from sabar_trigger.mcp_server import routes as mcp_server
from sabar_trigger.push import routes as push
from sabar_trigger.scheduler import Scheduler

ROUTERS = [push.router, completions.router, mcp_server.router]


def build(platform: Platform) -> Service:
    scheduler = Scheduler(platform)
    return Service(
        routers=ROUTERS,
        shortcuts=[FastRoute(push.PATH, push.receive_webhook)],
        prepare=[scheduler.prepare],
        loops=[scheduler.run],
    )
