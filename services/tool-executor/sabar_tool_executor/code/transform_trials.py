"""Try a transformation's code on its sample, for the API."""

import asyncio

from sabar.contracts import subjects
from sabar.contracts.failures import Failure, SabarError
from sabar.contracts.messages import CodeTried, TryCode
from sabar.contracts.sandbox import TRIAL_SECONDS, TRIAL_WAIT_SECONDS, Program
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.sandbox.runner import Runner
from sabar.runtime.storage.blobs import INLINE_BYTES

_MOST_BYTES = 2 * INLINE_BYTES


class TransformTrials:
    def __init__(self, bus: Bus, runner: Runner) -> None:
        self._bus = bus
        self._runner = runner

    async def run(self) -> None:
        try:
            await self._bus.answer(subjects.CODE_TRIAL, TryCode, self._answer)
        finally:
            self._runner.close()

    async def _answer(self, asked: TryCode) -> CodeTried:
        program = Program(kind="function", code=asked.code, argument=asked.sample)
        try:
            async with asyncio.timeout(TRIAL_WAIT_SECONDS - 1):
                output = (await self._runner.run(program, {}, TRIAL_SECONDS)).ran.as_value()
        except TimeoutError:
            message = (
                "Every sandbox is busy. Try again, or ask the server's administrator for more "
                "(SABAR_SANDBOX_SLOTS)"
            )
            return CodeTried(failure=Failure(code="unavailable", message=message))
        except SabarError as error:
            return CodeTried(failure=error.failure)
        if len(output.model_dump_json().encode()) > _MOST_BYTES:
            message = f"The sample's result is over {_MOST_BYTES:,} bytes. Give a smaller sample"
            return CodeTried(failure=Failure(code="too_large", message=message))
        return CodeTried(output=output)
