"""Serve screenings. One that fails gives no text back, so the run cannot go on unchecked."""

from opentelemetry.trace import Tracer

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.messages import CallFinished, ScreenText
from sabar.contracts.subjects import Queue
from sabar.runtime.detection.detectors.hits import time_limit
from sabar.runtime.messaging.call_queues import CallQueues
from sabar.runtime.messaging.call_server import CallServer
from sabar.runtime.storage.masks import Masks
from sabar_guardrail.screening import Screening
from sabar_guardrail.unmasking import restore


class Guardrail(CallServer[ScreenText]):
    """Take screening calls from the queue, and check, mask or unmask their text."""

    def __init__(self, calls: CallQueues, tracer: Tracer, masks: Masks, limits: Limits) -> None:
        super().__init__(calls, tracer, Queue.GUARDRAILS, ScreenText)
        self._masks = masks
        self._limits = limits

    def describe(self, command: ScreenText) -> tuple[str, dict[str, str]]:
        return f"{'unmask' if command.screen.restore else 'screen'} {command.node}", {}

    async def perform(self, command: ScreenText) -> CallFinished:
        org, screen = command.org, command.screen
        try:
            if screen.restore:
                screened = await restore(self._masks, org, screen)
            else:
                with time_limit(command.timeout):
                    screened = await Screening(self._masks, self._limits, org, screen).run()
        except SabarError as error:
            return command.finished(failure=error.failure)
        return command.finished().model_copy(update={"screened": screened})
