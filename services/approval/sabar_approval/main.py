from sabar.runtime.platform import Platform, Service
from sabar_approval import page
from sabar_approval.gauges import measure_requests
from sabar_approval.requests import Requests
from sabar_approval.tending import Tender

ROUTERS = [page.router]


def build(platform: Platform) -> Service:
    tender = Tender(platform)
    return Service(
        routers=ROUTERS,
        loops=[Requests(platform, tender).worker.run, tender.run],
        gauges=[lambda: measure_requests(platform)],
    )
