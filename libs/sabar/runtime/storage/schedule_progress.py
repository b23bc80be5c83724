"""When each published schedule next fires. It is stored in the workflow's document."""

from sabar.blocks.triggers.timed import TimedTrigger
from sabar.contracts.base import Relayed
from sabar.engine.definition.plan import Plan
from sabar.runtime.storage.database import Document


class Progress(Relayed):
    node: str
    rule: str
    next_at: int
    last_fired: int | None = None


def progress_in(workflow: Document) -> dict[str, Progress]:
    """By node."""
    return {each["node"]: Progress.model_validate(each) for each in workflow.get("schedules", ())}


def on_publishing(workflow: Document, plan: Plan, now: int) -> list[Document]:
    """Give a new version's entries. An unchanged schedule keeps its own, so no due time is lost."""
    before, entries = progress_in(workflow), []
    for node, block in plan.triggers.items():
        if isinstance(block, TimedTrigger):
            old, rule = before.get(node), block.timetable()
            next_at = old.next_at if old and old.rule == rule else next(block.times_after(now))
            kept = old.model_dump() if old else {}
            entries.append(Progress(**kept | {"node": node, "rule": rule, "next_at": next_at}))
    return [entry.model_dump() for entry in entries]
