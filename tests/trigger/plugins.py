"""Publishing, on a bare platform, a workflow whose trigger a test has written."""

import json

from sabar_api.wiring import drafts
from tests.support.bare import ORG
from tests.support.user import workflow


async def publish(platform, **triggers):
    nodes = {node: settings | {"next": "keep"} for node, settings in triggers.items()}
    nodes["keep"] = {"type": "set_state", "values": {"event": "{event}"}}
    await drafts(platform).save(ORG, "flow", json.dumps(workflow(nodes)))
    return (await drafts(platform).publish(ORG, "flow"))[1].warnings


async def stored_events(platform):
    """Of every run, oldest first."""
    runs = await platform.database.table("runs").of(ORG).find({}, sort=[("order", 1)])
    return [(await platform.summaries.start_of(run)).origin.event for run in runs]
