"""Serving screenings. One that fails gives no text back, so the run cannot go on unchecked."""

from sabar.contracts.failures import SabarError
from sabar.contracts.messages import CallFinished, ScreenText
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.call_server import CallServer
from sabar_guardrail.detectors.hits import within
from sabar_guardrail.screening import Screening
from sabar_guardrail.tokens import restore


class Guardrail(CallServer[ScreenText]):
    def __init__(self, platform: Platform) -> None:
        tracer = platform.telemetry.tracer("guardrail")
        super().__init__(platform, tracer, Queue.GUARDRAILS, ScreenText)

    def describe(self, command: ScreenText) -> tuple[str, dict[str, str]]:
        return f"{'unmask' if command.screen.restore else 'screen'} {command.node}", {}

    async def perform(self, command: ScreenText) -> CallFinished:
        masks, limits = self.platform.masks, self.platform.settings
        org, screen = command.org, command.screen
        try:
            if screen.restore:
                screened = await restore(masks, org, screen)
            else:
                with within(command.timeout):
                    screened = await Screening(masks, limits, org, screen).run()
        except SabarError as error:
            return command.finished(failure=error.failure)
        return command.finished().model_copy(update={"screened": screened})
