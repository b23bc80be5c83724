"""Measures file search over generated passages, by keywords and with embeddings.

Words are drawn with Zipf's law from 30,000. A query is two frequent and three rare words of one
passage, which must be among the results. The model and the embeddings are scripted.

A "query" is the tool executor's search, run in this process against the real MongoDB and gateway.
A "tool call" adds the way from the orchestrator and back, as a run's log records it.
"""

import argparse
import asyncio
import os
import random
import statistics
import string
import tempfile
import time
from datetime import datetime
from functools import partial
from itertools import accumulate
from pathlib import Path

import uvloop

from sabar.contracts.documents import Query
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.hosting.settings import Settings
from sabar_tool_executor.main import search_service
from tests.support.deployment import Deployment
from tests.support.documents import search, search_command, search_then_repeat, searcher, upload
from tests.support.provider import ScriptedProvider
from tests.support.provider.embeddings import MODEL, by_words
from tests.support.user import User


def corpus(count, chance):
    """Each passage's text, and a query for it."""
    sizes = (min(2 + rank // 20, chance.randint(5, 9)) for rank in range(30_000))
    words = ["".join(chance.choices(string.ascii_lowercase, k=size)) for size in sizes]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for _ in range(count):
        ranks = chance.choices(range(len(words)), cum_weights=weights, k=120)
        asked = sorted(set(ranks))
        yield " ".join(words[n] for n in ranks), " ".join(words[n] for n in asked[:2] + asked[-3:])


def check(number, texts, notices):
    if notices or not any(text.startswith(f"# P{number}\n") for text in texts):
        raise SystemExit(f"Passage {number} was not found. {notices or ''}")


async def tool_call(user, number, text):
    result, run = await search(user, text)
    check(number, [each["text"] for each in result["passages"]], result.get("notices"))
    _, call, _ = (await user.steps(run["id"]))["agent"]["calls"]
    began, ended = (datetime.fromisoformat(call[key]) for key in ("started_at", "ended_at"))
    return (ended - began).total_seconds()


async def query(searching, embeddings, number, text):
    began = time.perf_counter()
    found = await searching.find(
        Query(text=text, limit=5, sources=("documents", "files"), embeddings=embeddings)
    )
    check(number, [each.text for each in found.passages], found.notices)
    return time.perf_counter() - began


async def report(label, measure, asked):
    first = await measure(*asked[0])
    cpu = time.process_time()
    rest = [1000 * await measure(*each) for each in asked[1:]]
    cpu = 1000 * (time.process_time() - cpu) / len(rest)
    print(
        f"{label:<24} median {statistics.median(rest):.0f} ms, "
        f"p95 {statistics.quantiles(rest, n=20)[-1]:.0f} ms, first {first:.1f} s"
        f"{f', CPU {cpu:.0f} ms' if 'query' in label else ''} (load {os.getloadavg()[0]:.1f})"
    )


async def benchmark(options, deployment):
    chance = random.Random(1)
    passages = list(corpus(options.passages, chance))
    await asyncio.to_thread(deployment.all_in_one().start)
    async with (
        ScriptedProvider(search_then_repeat, record=False) as model,
        User(deployment.services[0].url, deployment.admin_key) as user,
    ):
        model.embed = partial(by_words, dimensions=options.dimensions)
        await user.connect_model(model)
        await user.publish(searcher())
        began = time.perf_counter()
        for file in range(options.files):
            numbers = range(file, len(passages), options.files)
            text = "".join(f"# P{n}\n{passages[n][0]}\n" for n in numbers)
            document = await upload(user, f"{file}.md", text.encode())
            if document["status"] != "ready":
                raise SystemExit(f"Not indexed within 30 s: {document}")
        print(f"{len(passages):,} passages in {options.files} files, one after another: ", end="")
        print(f"indexed in {time.perf_counter() - began:.1f} s")
        platform = Platform(Settings(nats_url=deployment.nats.url, mongo_url=deployment.mongo.url))
        await platform.bus.connect()
        searching = search_service(platform).for_call(search_command(user.org, 600))
        numbers = chance.choices(range(len(passages)), k=options.queries + 1)
        asked = [(number, passages[number][1]) for number in numbers]
        by_meaning = {"connection": "openai", "model": MODEL}
        for label, embeddings in (("keywords", None), ("embeddings", by_meaning)):
            await user.publish(searcher(timeout=600, embeddings=embeddings))
            await report(f"tool call, {label}", partial(tool_call, user), asked)
            await report(f"query, {label}", partial(query, searching, embeddings), asked)
        await platform.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passages", type=int, default=10_000)
    parser.add_argument("--files", type=int, default=20)
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--dimensions", type=int, default=1536)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(Path(folder), SABAR_LEASE_SECONDS="10") as deployment,
    ):
        uvloop.run(benchmark(options, deployment))


if __name__ == "__main__":
    main()
