"""A run that waits for a person while everything restarts."""

import asyncio
import shutil

from tests.support.approvals import decide, pending, refunds
from tests.support.deployment import start
from tests.support.provider import Call, Say, Think
from tests.support.user import ok


async def restart(deployment):
    deployment.kill()
    shutil.rmtree(deployment.nats.store)
    await asyncio.to_thread(start, deployment.nats, deployment.mongo, *deployment.services)


async def test_the_tool_runs_once_with_the_edited_arguments(deployment, author, model, shop):
    # The scripted provider refuses a call that comes back without its reasoning.
    model.script = lambda seen: (
        Say("Done") if seen.tool_results else [Think("Hm"), Call("refund", {"amount": 30})]
    )
    await author.publish(refunds())
    run = await author.run("Refund me")
    await restart(deployment)
    asked = await pending(author, run["id"])

    # Stored while NATS is down, so only MongoDB can bring it to the run.
    deployment.nats.kill()
    ok(await decide(author, asked, arguments={"amount": 12}))
    await restart(deployment)
    assert (await author.ended(run["id"]))["last_output"] == "Done"
    assert shop.paths == ["/refunds/12"]
