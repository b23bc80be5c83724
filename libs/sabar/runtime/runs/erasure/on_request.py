"""Deleting a run, or erasing a conversation, because someone asks."""

import asyncio
import secrets
import time

from sabar.contracts.conversations import Thread
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import CancelRun
from sabar.contracts.runs import ENDED
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.runs.erasure.eraser import FIELDS, Eraser, any_of
from sabar.runtime.runs.signals import keep_and_send

_UNFINISHED = {"status": {"$nin": list(ENDED)}}
_WAIT_SECONDS = 10


async def delete_run(platform: Platform, org: str, run_id: str) -> None:
    runs, eraser = platform.summaries.table.latest(org), Eraser(platform, org)
    if (run := await runs.get({"_id": run_id, "erased": None}, FIELDS)) is None:
        raise SabarError("not_found", f"There is no run '{run_id}'")
    if parent := run.get("parent"):
        # A retry of the parent would find no child, and have its writes made again.
        raise SabarError("conflict", f"A child run goes with its parent: delete {parent}")
    if at_work := await eraser.unfinished_under([run_id]) if run["status"] in ENDED else [run_id]:
        raise SabarError("conflict", f"The run {min(at_work)} has not ended. Cancel it first")
    if not await eraser.erase([run]):
        raise SabarError("conflict", "The run has just been retried. Cancel it first")


async def erase_conversation(platform: Platform, org: str, thread: Thread) -> bool:
    """Cancels what is at work in it. False if that is still to happen, and the erasing with it."""
    runs, eraser = platform.summaries.table.latest(org), Eraser(platform, org)
    turns = await runs.find(thread.model_dump(), {"status": 1, "parent": 1}, sort=[("turn", -1)])
    # Forks, and a deleted workflow's turns, are in no conversation but hold what was said in one.
    forks = {"fork_thread": any_of([thread.key])}
    turns += await runs.find(forks, {"status": 1, "parent": 1})
    if not turns:
        await platform.conversations.get(org, thread.workflow, thread.conversation)
        await platform.conversations.erase(org, [thread])
        return True
    parents = [turn["parent"] for turn in turns if "parent" in turn]
    if parent := await runs.get({"_id": {"$in": parents}} | _UNFINISHED, {"_id": 1}):
        message = f"The run {parent['_id']} sent it a message and has not ended. Cancel it first"
        raise SabarError("conflict", message)
    ids = [turn["_id"] for turn in turns]
    await eraser.mark({"_id": {"$in": ids}})
    # The latest first, as the end of a turn lets the next one start.
    at_work = [turn["_id"] for turn in turns if turn["status"] not in ENDED]
    at_work += await eraser.unfinished_under(ids)
    for run in at_work:
        await keep_and_send(platform, CancelRun(org=org, run=run, id=secrets.token_hex(12)))
    deadline = time.monotonic() + _WAIT_SECONDS
    while left := await runs.count({"_id": {"$in": at_work}} | _UNFINISHED):
        if time.monotonic() > deadline:
            break
        await asyncio.sleep(0.1)
    await eraser.erase_all(thread.model_dump())
    await eraser.erase_all(forks)
    return not left
