"""Send a request to another service, while an HTTP caller waits for the answer."""

from typing import TypeVar

from sabar.contracts.failures import SabarError
from sabar.contracts.messages import Answer, Message
from sabar.runtime.messaging.bus import Bus

A = TypeVar("A", bound=Answer)

APPROVAL = "the approval service"
GATEWAY = "the model-gateway service"
NETWORK_POOL = "the tool-executor's `network` pool"
SANDBOX_POOL = "the tool-executor's `sandbox` pool"


async def ask(
    bus: Bus,
    whom: str,
    subject: str,
    asked: Message,
    kind: type[A],
    seconds: float,
    *,
    expected: tuple[str, ...] = (),
) -> A:
    """Give the service's answer. Raises its failure, unless its code is `expected`."""
    answer = await bus.ask(subject, asked, kind, seconds)
    if answer is None:
        raise SabarError("unavailable", f"No answer came. Check that {whom} is running")
    if answer.failure and answer.failure.code not in expected:
        raise SabarError(answer.failure.code, answer.failure.message)
    return answer
