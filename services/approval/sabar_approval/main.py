from sabar.contracts.subjects import MAIL_CHECK
from sabar.runtime.hosting.platform import Platform, Service
from sabar.runtime.messaging.connection_checks import ConnectionChecks
from sabar_approval import page
from sabar_approval.gauges import measure_requests
from sabar_approval.requests import Requests
from sabar_approval.scheduler import RequestScheduler

ROUTERS = [page.router]


def build(platform: Platform) -> Service:
    tender = RequestScheduler(platform)
    checks = ConnectionChecks(
        platform.bus, platform.connections, platform.egress, platform.settings, MAIL_CHECK
    )
    return Service(
        routers=ROUTERS,
        loops=[Requests(platform, tender).worker.run, tender.run, checks.run],
        gauges=[lambda: measure_requests(platform)],
    )
