"""Build the loops that check alert rules and send their notices."""

from sabar.contracts import subjects
from sabar.contracts.alerts import Condition
from sabar.contracts.messages import Message
from sabar.runtime.hosting.platform import Job, Platform
from sabar_approval.alerts.carrier import AlertCarrier
from sabar_approval.alerts.checker import AlertChecker, Finder
from sabar_approval.alerts.other_conditions import OtherConditions
from sabar_approval.alerts.run_conditions import RunConditions
from sabar_approval.alerts.sender import AlertSender
from sabar_approval.alerts.survey import Surveyor
from sabar_approval.channel_notices import ChannelNotices


def alert_loops(platform: Platform) -> list[Job]:
    checker, sender = build_alerts(platform)

    def wake(_: Message) -> None:
        checker.due.set()
        sender.due.set()

    platform.bus.on_hint(subjects.CHANGED, Message, wake)
    return [checker.run, sender.run]


def build_alerts(platform: Platform) -> tuple[AlertChecker, AlertSender]:
    alerts, connections, settings = platform.alerts, platform.connections, platform.settings
    summaries, seconds = platform.summaries, settings.check_seconds
    channels = ChannelNotices(connections, platform.messenger, platform.egress, settings)
    carrier = AlertCarrier(connections, channels, alerts.checks, platform.egress, settings)
    sender = AlertSender(alerts, carrier, settings.public_url, seconds)
    runs = RunConditions(alerts.vitals)
    others = OtherConditions(summaries.statistics, platform.approvals.table, 4 * seconds)
    finders: dict[Condition, Finder] = {
        "failure_rate": runs.failure_rate,
        "silence": runs.silence,
        "backlog": runs.backlog,
        "spend": others.spend,
        "old_approvals": others.old_approvals,
        "connection": others.connection,
    }
    surveyor = Surveyor(
        platform.workflows, connections, platform.connection_health, summaries.held, alerts.checks
    )
    return AlertChecker(alerts, surveyor, finders, sender.due.set, seconds), sender
