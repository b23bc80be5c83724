"""The approval service: wires its queue, its scheduler and its page."""

from sabar.contracts.subjects import MAIL_CHECK
from sabar.runtime.hosting.platform import Platform, Service
from sabar.runtime.hosting.wiring import call_queues
from sabar.runtime.messaging.connection_checks import ConnectionChecks
from sabar_approval.channel_notices import ChannelNotices
from sabar_approval.channel_tasks import ChannelTaskRunner, Handler
from sabar_approval.gauges import measure_requests
from sabar_approval.notices import Notifier
from sabar_approval.page import DecisionPage
from sabar_approval.requests import RequestServer
from sabar_approval.scheduler import RequestScheduler


def build(platform: Platform) -> Service:
    approvals, connections, settings = platform.approvals, platform.connections, platform.settings
    tracer = platform.telemetry.tracer("approval")
    notifier = Notifier(approvals, connections, platform.egress, settings, tracer)
    scheduler = RequestScheduler(approvals, platform.decisions, notifier, settings.lease_seconds)
    server = RequestServer(call_queues(platform), tracer, approvals, scheduler)
    checks = ConnectionChecks(platform.bus, connections, platform.egress, settings, MAIL_CHECK)
    channels = ChannelNotices(connections, platform.messenger, platform.egress, settings)
    handlers: dict[str, Handler] = {"send_notice": channels.send_notice}
    tasks = ChannelTaskRunner(platform.channel_tasks, handlers, tracer, settings.lease_seconds)
    return Service(
        routers=[DecisionPage(approvals, platform.decisions, settings).router],
        loops=[server.worker.run, scheduler.run, checks.run, tasks.run],
        gauges=[lambda: measure_requests(approvals)],
    )
