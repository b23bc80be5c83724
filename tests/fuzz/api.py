"""Runs Schemathesis on every route: first on things that exist, then on names that it makes up.

It fails on a 500, or on a request that gets no answer in time. A 502 or 503 is a right answer
when a made-up connection leads nowhere.
"""

import argparse
import asyncio
import json
import re
import sys
import tempfile
from pathlib import Path

from yarl import URL

from tests.access.estate import furnish
from tests.access.operations import operations
from tests.support.deployment import SABAR, Deployment
from tests.support.provider import Say, ScriptedProvider
from tests.support.user import User

_SCHEMATHESIS = "schemathesis@4.32.5"
_CHECKS = """
[checks]
enabled = false
[checks.not_a_server_error]
enabled = true
expected-statuses = ["2xx", "3xx", "4xx", "502", "503"]
"""
# An event stream stays open while its run waits. The others would end the fuzzer's own access.
_ONLY_MADE_UP = ("--exclude-method", "DELETE", "--exclude-path-regex", "/events$")


def _aimed_at(ids):
    for operation in operations():
        names = re.findall(r"\{(\w+)\}", operation.path)
        values = (json.dumps(ids[slot]) for slot in operation.slots)
        pairs = ", ".join(f'"path.{n}" = {v}' for n, v in zip(names, values, strict=True))
        yield f'[[operations]]\ninclude-name = "{operation}"\nparameters = {{ {pairs} }}\n'


async def _schemathesis(deployment, user, config, options, *more):
    file = deployment.folder.write("schemathesis.toml", _CHECKS + config)
    process = await asyncio.create_subprocess_exec(
        # In an environment of its own, as it needs an older jsonschema-rs than Sabar does.
        *(SABAR.with_name("uv"), "tool", "run", "--python", sys.executable, _SCHEMATHESIS),
        *("--config-file", file, "run", f"{user.url}/openapi.json", "--warnings", "off"),
        *("--header", f"Authorization: Bearer {deployment.admin_key}"),
        *("--header", f"Sabar-Organisation: {user.org}"),
        *("--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"),
        *("--max-examples", str(options.examples), "--seed", str(options.seed)),
        *("--request-timeout", "70", "--max-redirects", "0", "--no-shrink", "--no-color"),
        *("--generation-database", "none", *more, *options.more),
        cwd=deployment.folder.path,
    )
    return await process.wait()


async def fuzz(deployment, options):
    async with ScriptedProvider(None, record=False) as model:
        deployment.environment["FUZZ_PORT"] = str(URL(model.base_url("responses")).port)
        worker = deployment.all_in_one()
        worker.command[0] = "tests.fuzz.confined"
        await asyncio.to_thread(worker.start)
        async with User(worker.url, deployment.admin_key) as user:
            aimed = "".join(_aimed_at(await furnish(user, model)))
            model.script = lambda _: Say("Hello")
            statuses = [
                await _schemathesis(deployment, user, aimed, options, *_ONLY_MADE_UP),
                await _schemathesis(
                    deployment, user, "", options, "--exclude-path-regex", "/keys/"
                ),
            ]
    lines = map(json.loads, re.findall(r"^\{.*", deployment.logs(), re.MULTILINE))
    faults = {line["exception"][-900:] for line in lines if "exception" in line}
    print(*faults, sep="\n\n")
    return any(statuses) or bool(faults)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=15, help="for each route and pass")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("more", nargs="*", help="after --, options of `schemathesis run`")
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder)) as servers:
        raise SystemExit(asyncio.run(fuzz(servers, parser.parse_args())))
