"""The `sabar` executable, kept from anything that the test did not make."""

import asyncio
import json
import os
from dataclasses import dataclass
from subprocess import PIPE

from tests.support.deployment import SABAR
from tests.support.forked import run_forked

_TIMEOUT = 90


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Terminal:
    def __init__(self, folder, sabar=SABAR, **environment):
        self._folder = folder
        self._sabar = sabar
        self.environment = {"SABAR_DATA": str(folder / "data"), **environment}

    async def start(self, *words, **environment):
        return await asyncio.create_subprocess_exec(
            self._sabar,
            *map(str, words),
            cwd=self._folder,
            env=os.environ | self.environment | environment,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
        )

    async def __call__(self, *words, status=0, stdin="", **environment):
        if self._sabar != SABAR:
            return await finished(await self.start(*words, **environment), status, stdin)
        environment = os.environ | self.environment | environment
        ended = await run_forked(["sabar.cli", *words], environment, self._folder, stdin, _TIMEOUT)
        return _checked(Result(*ended), status)


async def finished(process, status=0, stdin=""):
    typed = stdin.encode() if process.stdin else None
    try:
        out, err = await asyncio.wait_for(process.communicate(typed), _TIMEOUT)
    finally:
        if process.returncode is None:
            process.kill()
    return _checked(Result(process.returncode, out.decode(), err.decode()), status)


def _checked(result, status):
    assert "Traceback" not in result.err, result.err
    assert result.status == status, result
    return result
