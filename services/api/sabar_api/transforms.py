"""Write an `ai_transform`'s code. The gateway calls the model, and the sandbox pool tries it."""

import re
from typing import Annotated, Literal

from pydantic import Field
from pydantic_core import to_json

from sabar.blocks.sandboxed import MOST_CODE_CHARS, defines_main
from sabar.contracts import subjects
from sabar.contracts.base import Contract, Json, Name, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import AskModel, CodeTried, ModelAnswered, TryCode
from sabar.contracts.models import MAX_MODEL_NAME
from sabar.contracts.sandbox import MOST_TRIALS, TRIAL_WAIT_SECONDS, WRITING_SECONDS, prompt_digest
from sabar.contracts.transcript import (
    AssistantMessage,
    ChatMessage,
    ModelChoice,
    ModelReply,
    ModelRequest,
    TextPart,
    Usage,
    UserMessage,
)
from sabar.contracts.values import Output
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.rpc import GATEWAY, SANDBOX_POOL, ask
from sabar_api.routing import Caller, api_router
from sabar_api.wiring import TheBus, TheConnections

router = api_router("transforms")

_MOST_SAMPLE_BYTES = 50_000
_FENCED = re.compile(r"^```[^\n`]*\n(.*?)^```", re.MULTILINE | re.DOTALL)
_FIXABLE_FAILURES = ("code_failed", "sandbox_limit", "timeout", "malformed_json", "limit_exceeded")
_INSTRUCTIONS = """\
Write a Python function `def main(input):` that does the task and returns its result.
`input` is already parsed from JSON. It will be other values of the sample's shape, so compute \
the result and never copy it from the sample. Return text, a number, a list or a dict.
There is no network. Prefer the standard library; numpy and pandas are slow to import.
Answer with the code alone, in one fenced block."""


class TransformWanted(UserInput):
    prompt: Annotated[str, Field(min_length=1, max_length=10_000)]
    sample: Json
    """An input like the real ones, of up to 50,000 bytes. The model sees it."""
    connection: Name
    model: Annotated[str, Field(min_length=1, max_length=MAX_MODEL_NAME)]
    reasoning: Literal["low", "medium", "high"] | None = None


class TransformWritten(Contract):
    code: str
    written_for: str
    output: Output
    """What the code made of the sample."""
    tries: int
    usage: Usage


@router.post("/transforms")
async def write_transform(
    bus: TheBus, connections: TheConnections, caller: Caller, wanted: TransformWanted
) -> TransformWritten:
    """Have a model write code that runs on the sample. Nothing is stored."""
    if len(sample := to_json(wanted.sample)) > _MOST_SAMPLE_BYTES:
        message = f"The sample is over {_MOST_SAMPLE_BYTES:,} bytes. A few items are enough"
        raise SabarError("too_large", message)
    await connections.notes(caller.org, wanted.connection)  # It exists, and is for models.
    choice = ModelChoice(**wanted.model_dump(include={"connection", "model", "reasoning"}))
    task = _user_message(f"Task: {wanted.prompt}\n\nSample input:\n{sample.decode()}")
    messages: tuple[ChatMessage, ...] = (task,)
    usage = Usage()
    for tries in range(1, MOST_TRIALS + 1):
        request = ModelRequest(choice=choice, instructions=_INSTRUCTIONS, messages=messages)
        reply = await _ask_model(bus, AskModel(org=caller.org, request=request))
        usage, code = usage + reply.usage, _code_in(reply.message.text)
        outcome = await _try_code(bus, code, wanted.sample)
        if isinstance(outcome, Output):
            digest = prompt_digest(wanted.prompt)
            return TransformWritten(
                code=code, written_for=digest, output=outcome, tries=tries, usage=usage
            )
        written = AssistantMessage(parts=(TextPart(text=reply.message.text or "…"),))
        messages = (
            task,
            written,
            _user_message(f"That failed on the sample. Correct it.\n{outcome}"),
        )
    message = f"In {MOST_TRIALS} tries the model wrote no code that runs. At the last: {outcome}"
    raise SabarError("code_failed", message)


def _user_message(text: str) -> UserMessage:
    return UserMessage(parts=(TextPart(text=text),))


def _code_in(answer: str) -> str:
    blocks = (block for block in _FENCED.findall(answer) if "def main" in block)
    return next(blocks, answer).strip() + "\n"


async def _ask_model(bus: Bus, asked: AskModel) -> ModelReply:
    answer = await ask(
        bus, GATEWAY, subjects.MODEL_ANSWER, asked, ModelAnswered, WRITING_SECONDS + 5
    )
    assert answer.reply is not None
    return answer.reply


async def _try_code(bus: Bus, code: str, sample: Json) -> Output | str:
    """Run the code on the sample. Gives its output, or the error that the model must fix."""
    if len(code) > MOST_CODE_CHARS:
        return f"the code is over {MOST_CODE_CHARS:,} characters"
    try:
        asked = TryCode(code=defines_main(code), sample=sample)
    except ValueError as error:
        return str(error)
    tried = await ask(
        bus,
        SANDBOX_POOL,
        subjects.CODE_TRIAL,
        asked,
        CodeTried,
        TRIAL_WAIT_SECONDS,
        expected=_FIXABLE_FAILURES,
    )
    return tried.failure.message if tried.failure else tried.output
