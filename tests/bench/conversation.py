"""Measures a long conversation: the bytes stored in each collection, and the CPU of a turn.

Each turn is a message of about 300 characters and an answer of about 600. The bytes are those of
uncompressed BSON. The CPU is that of Sabar's one process, in the first and the last tenth of the
turns. It fails if the model was not shown the turn before.
"""

import argparse
import asyncio
import random
import tempfile
from collections import Counter
from pathlib import Path

from pymongo import MongoClient

from tests.bench.stage import report
from tests.bench.usage import Usage
from tests.support.deployment import Deployment
from tests.support.long_chats import CASES, LongChat, stored_bytes
from tests.support.provider import ScriptedProvider
from tests.support.user import User

_LONGEST_SECONDS = 1800


async def measure(case, turns, deployment, worker):
    usages = {"sabar": Usage(worker.pid), "mongodb": Usage(deployment.mongo.pid)}
    tenth, figures = max(turns // 10, 1), {}

    def cpu_ms():
        return Counter({name: 1000 * each.cpu_seconds().total() for name, each in usages.items()})

    async with (
        asyncio.timeout(_LONGEST_SECONDS),
        ScriptedProvider(None, record=False) as model,
        User(worker.url, deployment.admin_key) as user,
    ):
        await user.connect_model(model, "chat_completions")
        chat = await LongChat.publish(user, model, case, random.Random(0))
        with MongoClient(deployment.mongo.url) as client:
            before = stored_bytes(client.sabar)
            for part, count in (("first", tenth), ("", turns - 2 * tenth), ("last", tenth)):
                began = cpu_ms()
                await chat.talk(count)
                for name, spent in (cpu_ms() - began).items() if part else ():
                    figures[f"CPU ms, {part} turns, {name}"] = spent / count
            grown = stored_bytes(client.sabar) - before
    return {
        "text, MB": chat.characters / 1e6,
        "stored, MB": grown.total() / 1e6,
        **{f"  {name}": size / 1e6 for name, size in grown.most_common() if size > 10_000},
        **figures,
        "messages in the last prompt": len(chat.prompt),
        "prompts whose start moved, %": 100 * chat.moved / turns,
    }


async def benchmark(options):
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder)) as deployment:
        worker = deployment.all_in_one()
        await asyncio.to_thread(worker.start)
        return {
            case: await measure(case, options.turns, deployment, worker) for case in options.cases
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--json", action="store_true")
    report(benchmark, parser.parse_args())
