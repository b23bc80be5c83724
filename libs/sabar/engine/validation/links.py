"""Check that each link ends at a node of the right kind."""

from sabar.blocks.base import Catalog, Input, ResourceBlock, TriggerBlock
from sabar.contracts.workflow import Workflow
from sabar.engine.definition.source import Path
from sabar.engine.validation.report import Report


def check_links(report: Report, workflow: Workflow, catalog: Catalog) -> None:
    blocks = {
        id_: catalog[node.type] for id_, node in workflow.nodes.items() if node.type in catalog
    }
    for node_id, block in blocks.items():
        node, path = workflow.nodes[node_id], ("nodes", node_id)
        targets = [target for targets in node.next.values() for target in targets]
        if targets and issubclass(block, ResourceBlock):
            report.error((*path, "next"), "a resource leads nowhere; link it with `uses`")
        for target in targets:
            _check_data_link(report, (*path, "next"), target, workflow, blocks)
        for name in (name for name in node.uses if name not in block.inputs):
            report.unknown_name((*path, "uses", name), "resource input", name, block.inputs)
        for name, wanted in block.inputs.items():
            _check_input(report, (*path, "uses", name), wanted, workflow, blocks)


def _check_data_link(
    report: Report, path: Path, target: str, workflow: Workflow, blocks: Catalog
) -> None:
    if target not in workflow.nodes:
        report.unknown_name(path, "node", target, workflow.nodes)
    elif target in blocks and issubclass(blocks[target], ResourceBlock):
        report.error(path, f"'{target}' is a resource and never runs as a step; put it in `uses`")
    elif target in blocks and issubclass(blocks[target], TriggerBlock):
        report.error(path, f"'{target}' is a trigger, so nothing leads to it")


def _check_input(
    report: Report, path: Path, wanted: Input, workflow: Workflow, blocks: Catalog
) -> None:
    linked = workflow.nodes[path[1]].uses.get(path[-1], [])
    if len(linked) < wanted.least:
        report.error(path, f"needs a {wanted.kind}")
    elif wanted.most is not None and len(linked) > wanted.most:
        report.error(path, f"takes {wanted.most} {wanted.kind}, not {len(linked)}")
    for target in linked:
        if target not in workflow.nodes:
            report.unknown_name(path, "node", target, workflow.nodes)
        elif target in blocks and getattr(blocks[target], "kind", None) != wanted.kind:
            found = workflow.nodes[target].type
            report.error(path, f"takes a {wanted.kind}, and the type of '{target}' is {found}")
