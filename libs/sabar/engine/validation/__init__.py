"""Check a workflow. Every finding names its node, its setting and its line.

Begin with `validate`, below. It calls each subject's `check_…` function, and each adds its findings
to a `Report`.
"""

from collections.abc import Mapping

from sabar.blocks.base import Catalog
from sabar.contracts.limits import Limits
from sabar.engine.definition.plan import Plan
from sabar.engine.definition.source import Source
from sabar.engine.validation.agents import check_agents
from sabar.engine.validation.evaluations import check_evaluations
from sabar.engine.validation.graph import check_graph
from sabar.engine.validation.guardrails import check_guardrails
from sabar.engine.validation.links import check_links
from sabar.engine.validation.nodes import check_nodes
from sabar.engine.validation.references import (
    check_connections,
    check_hosted,
    check_placeholders,
    check_texts_alone,
)
from sabar.engine.validation.report import Report
from sabar.engine.validation.tables import check_updates
from sabar.engine.validation.users import check_users

__all__ = ["Report", "validate"]


def validate(
    source: Source,
    catalog: Catalog,
    limits: Limits,
    connections: Mapping[str, str] | None = None,
) -> Report:
    """Run every check. Without `connections`, as when offline, their names are not checked."""
    report = Report(source)
    workflow = check_nodes(report, catalog, limits)
    if workflow is not None:
        check_links(report, workflow, catalog)
    plan = None if workflow is None or report.errors else Plan(workflow, catalog)
    if plan and check_graph(report, plan):
        check_placeholders(report, plan, limits)
        check_agents(report, plan)
        check_guardrails(report, plan)
        check_evaluations(report, plan)
        check_updates(report, plan)
        check_users(report, plan)
    else:
        check_texts_alone(report, limits)
    if connections is not None:
        check_connections(report, connections)
        if plan:
            check_hosted(report, plan, connections)
    if not report.errors:
        report.plan = plan
    return report
