"""The command line says what a deletion affects, and what a call between workflows lacks."""

import asyncio
import json
import os
import pty

from tests.support import evaluations
from tests.support.deployment import SABAR
from tests.support.flows import one_step
from tests.support.provider import Say
from tests.support.user import ok, workflow

CHAT = {
    "start": {"type": "chat_trigger", "next": "step"},
    "step": {"type": "transform", "value": 1},
}


async def test_apply_warns_only_of_a_target_that_no_file_brings_and_delete_names_callers(
    sabar, tmp_path
):
    files = {
        "front": one_step(type="message_agent", workflow="billing"),
        "lost": one_step(type="message_agent", workflow="shipping"),
        "billing": CHAT,
    }
    for name, nodes in files.items():
        (tmp_path / name).write_text(json.dumps(workflow(nodes, name)))
    [warning] = (await sabar("apply", *files)).err.splitlines()
    assert warning.startswith("lost: warning:")
    assert "there is no workflow 'shipping'" in warning
    deleted = await sabar("delete", "billing")
    assert (deleted.out, deleted.err) == (
        "Deleted billing\n",
        "warning: billing: Published workflows call it, and those calls will fail: front\n",
    )


async def test_a_person_is_asked_before_a_connection_in_use_goes(sabar, author):
    await author.publish(one_step(type="http", connection="shop", url="/"))
    keyboard, terminal = pty.openpty()
    try:
        process = await asyncio.create_subprocess_exec(
            *(SABAR, "connections", "remove", "shop"),
            env=os.environ | sabar.environment,
            stdin=terminal,
            stdout=terminal,
            stderr=asyncio.subprocess.PIPE,
        )
        os.write(keyboard, b"n\n")
        _, said = await asyncio.wait_for(process.communicate(), 90)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert (process.returncode, b"will fail: flow\nDelete shop?" in said) == (1, True), said
    ok(await author.api.get("/connections/shop"))


async def test_a_baseline_from_a_deleted_workflow_is_pointed_out(sabar, author, model):
    model.script = lambda _: Say("A")
    await evaluations.put_table(author, [{"text": "a", "expected": "A"}])
    await author.publish(evaluations.echoing())
    old = await evaluations.evaluated(author)
    ok(await author.api.delete("/workflows/flow"))
    await author.publish(evaluations.echoing())
    result = await sabar("eval", "flow", "--baseline", "last")
    assert f"the baseline {old['id']} ran on a deleted workflow" in result.err
