from sabar.contracts.subjects import MAIL_CHECK
from sabar.runtime.connection_checks import ConnectionChecks
from sabar.runtime.platform import Platform, Service
from sabar_approval import page
from sabar_approval.gauges import measure_requests
from sabar_approval.mail import check_mail
from sabar_approval.requests import Requests
from sabar_approval.tending import Tender

ROUTERS = [page.router]


def build(platform: Platform) -> Service:
    tender = Tender(platform)
    checks = ConnectionChecks(platform, MAIL_CHECK, {"smtp": check_mail})
    return Service(
        routers=ROUTERS,
        loops=[Requests(platform, tender).worker.run, tender.run, checks.run],
        gauges=[lambda: measure_requests(platform)],
    )
