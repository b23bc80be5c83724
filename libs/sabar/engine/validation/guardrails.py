"""Check that guardrails have the models they need, and warn of what a mask cannot cover."""

from sabar.blocks.base import AgentBlock
from sabar.blocks.tools import ToolResource
from sabar.contracts.guardrails import KINDS
from sabar.engine.definition.plan import Plan
from sabar.engine.validation.report import Report


def check_guardrails(report: Report, plan: Plan) -> None:
    kinds = dict.fromkeys(("pii", *KINDS))
    for node_id, protection in plan.protections.items():
        bound, own = plan.nodes[node_id], protection.own
        if own:
            kinds |= dict.fromkeys(own.checks.patterns)
        if own and own.checks.by_model and own.judge is None:
            message = f"`{own.checks.by_model[0]}` needs a model: link one, in `uses.model`"
            report.error(("nodes", node_id, "checks"), message)
        if protection.masks and isinstance(bound.block, AgentBlock) and bound.block.brief().images:
            message = "images are sent as they are: the mask before this node covers only text"
            report.warn(("nodes", node_id), message)
    for bound in plan.nodes.values():
        asked = bound.block.unmask if isinstance(bound.block, ToolResource) else ()
        # Not an error: as a child run, it may inherit a mask with a pattern of that name.
        for kind in (kind for kind in asked if kind not in kinds):
            message = f"nothing here masks a '{kind}'. The kinds are {', '.join(kinds)}"
            report.warn(("nodes", bound.id, "unmask"), message)
