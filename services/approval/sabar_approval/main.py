"""The approval service: wires its queue, its scheduler and its page."""

from functools import partial

from sabar.contracts.invitations import MailInvitation
from sabar.contracts.subjects import MAIL_CHECK
from sabar.runtime.hosting.platform import Platform, Service
from sabar.runtime.hosting.wiring import call_queues
from sabar.runtime.messaging.connection_checks import ConnectionChecks
from sabar.runtime.messaging.shared_subjects import OtherRequest
from sabar.runtime.oauth.personal_grants import PersonalGrants
from sabar.runtime.security.secrets import Keyring
from sabar_approval.account_links import AccountLinks
from sabar_approval.channel_notices import ChannelNotices
from sabar_approval.channel_tasks import ChannelTaskRunner, Handler
from sabar_approval.gauges import measure_requests, measure_tasks
from sabar_approval.grant_commands import GrantCommands
from sabar_approval.invitations import InvitationSender
from sabar_approval.notices import Notifier
from sabar_approval.page import DecisionPage
from sabar_approval.posts import RequestPosts
from sabar_approval.presses import Presses
from sabar_approval.requests import RequestServer
from sabar_approval.scheduler import RequestScheduler
from sabar_approval.wiring import alert_loops


def build(platform: Platform) -> Service:
    approvals, connections, settings = platform.approvals, platform.connections, platform.settings
    tracer = platform.telemetry.tracer("approval")
    channels = ChannelNotices(connections, platform.messenger, platform.egress, settings)
    posts = RequestPosts(approvals, platform.users, platform.channel_tasks, channels, settings)
    notifier = Notifier(approvals, connections, platform.egress, settings, tracer, posts)
    scheduler = RequestScheduler(approvals, platform.decisions, notifier, settings.lease_seconds)
    server = RequestServer(call_queues(platform), tracer, approvals, scheduler)
    checks = ConnectionChecks(platform.bus, connections, platform.egress, settings, MAIL_CHECK)
    invitations = InvitationSender(connections, Keyring(settings.keys), platform.egress, settings)
    serve_mail = partial(checks.run, OtherRequest(MailInvitation, "invitation", invitations.send))
    accounts = platform.channel_accounts
    handlers: dict[str, Handler] = {
        "send_notice": channels.send_notice,
        "handle_press": Presses(approvals, platform.decisions, accounts, channels).handle_press,
        "link_account": AccountLinks(accounts, platform.audit, channels).link_account,
        "remove_buttons": posts.remove_buttons,
    }
    grants = GrantCommands(
        PersonalGrants(connections),
        platform.channel_tasks,
        platform.audit,
        platform.caches,
        settings.public_url,
    )
    handlers["grant_command"] = grants.handle
    tasks = ChannelTaskRunner(platform.channel_tasks, handlers, tracer, settings.lease_seconds)
    return Service(
        routers=[DecisionPage(approvals, platform.decisions, platform.bodies).router],
        loops=[
            server.worker.run,
            scheduler.run,
            serve_mail,
            tasks.run,
            posts.close_ended,
            *alert_loops(platform),
        ],
        gauges=[lambda: measure_requests(approvals), lambda: measure_tasks(platform.channel_tasks)],
    )
