"""Build the reporter of failures from the platform's stores."""

from sabar.contracts import subjects
from sabar.contracts.messages import Message
from sabar.runtime.hosting.platform import Platform
from sabar_orchestrator.failure_triggers.lineage import Lineage
from sabar_orchestrator.failure_triggers.reporter import FailureReporter
from sabar_orchestrator.failure_triggers.watchers import FailureWatchers


def build_failure_reporter(platform: Platform) -> FailureReporter:
    watchers = FailureWatchers(platform.workflows, platform.catalog)
    platform.bus.on_hint(subjects.CHANGED, Message, lambda _: watchers.cache.clear())
    return FailureReporter(
        watchers=watchers,
        lineage=Lineage(platform.log, platform.summaries, platform.workflows),
        summaries=platform.summaries,
        tombstones=platform.tombstones,
        reports=platform.failure_reports,
        checks=platform.alerts.checks,
        starter=platform.starter,
        public_url=platform.settings.public_url,
    )
