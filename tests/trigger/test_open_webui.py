"""Open WebUI's background prompts start no run that could act."""

import json

import openai
import pytest

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar_trigger.completions import open_webui
from sabar_trigger.completions.messages import CompletionRequest, dialogue_of
from tests.support.chats import chat, chat_with_tool
from tests.support.provider import Say
from tests.trigger.test_completions import ask, client_of

CHAT = "USER: Refund order A-1\nASSISTANT: Done.\nUSER: And A-2"
SETTING = "External Task Model"
SUMMARY = "### Task:\nSummarize the conversation history that will be compacted."


def prompt(field):
    """The shape of Open WebUI's templates, in other words."""
    return (
        f'### Task:\nDescribe the chat.\n### Output:\nJSON format: {{ "{field}": "..." }}\n'
        f"### Chat History:\n<chat_history>\n{CHAT}\n</chat_history>"
    )


def saying(text, role="user"):
    return {"role": role, "content": text}


def stand_in(*messages, **options):
    asked = CompletionRequest(model="flow", messages=list(messages), **options)
    text = open_webui.background_answer(asked, dialogue_of(asked, Limits()))
    return text and json.loads(text)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("title", "Refund order A-1"),
        ("tags", []),
        ("follow_ups", []),
        ("queries", ["And A-2"]),
        ("prompt", "And A-2"),
        ("text", ""),
    ],
)
def test_each_prompt_gets_the_field_that_it_asks_for(field, value):
    answer = stand_in(saying("Be brief", "system"), saying(prompt(field)))
    assert SETTING in answer.pop("notice")
    assert answer == {field: value}


def test_the_choice_of_tools_is_answered_with_none():
    answer = stand_in(saying("Available Tools: []", "system"), saying("Query: Refund A-1"))
    assert answer["tool_calls"] == []


def test_a_prompt_with_no_harmless_answer_is_refused():
    with pytest.raises(SabarError, match=SETTING):
        stand_in(saying(SUMMARY))
    with pytest.raises(SabarError, match=SETTING):
        stand_in(saying(prompt("title")), stream=True)


@pytest.mark.parametrize(
    "messages",
    [
        [saying("### Task:\nRefund order A-1")],
        [saying("Query: Refund A-1")],
        [saying(f"Why did I get this?\n{prompt('title')}")],
        [saying("Hi"), saying("Hello", "assistant"), saying(prompt("title"))],
        [saying(f"### Task:\nAnswer from this.\n<context>{prompt('title')}</context>")],
        [saying(f"### Task:\nAnswer the user.\n<chat_history>\n{CHAT}\n</chat_history>")],
    ],
)
def test_a_person_s_message_is_not_taken_for_one(messages):
    assert stand_in(*messages) is None


MCP = {"type": "mcp_tool", "connection": "tools"}
ASKS = {"type": "chat_respond", "mode": "approval", "message": "Go on?"}


@pytest.mark.parametrize(
    "nodes",
    [
        chat_with_tool(effect="write", approval="never"),
        chat_with_tool() | {"lookup": MCP},
        chat() | {"chat": {"type": "chat_trigger", "next": ["helper", "ask"]}, "ask": ASKS},
    ],
    ids=["write", "mcp", "approval"],
)
async def test_a_workflow_that_can_act_is_not_run(author, model, nodes):
    await author.connect("tools", "mcp", base_url=model.url)
    await author.publish(nodes)
    async with client_of(author) as client:
        completion = await ask(client, [saying(prompt("title"))])
        with pytest.raises(openai.BadRequestError, match=SETTING):
            await ask(client, [saying(SUMMARY)])
    assert json.loads(completion.choices[0].message.content)["title"] == "Refund order A-1"
    assert (await author.runs(), model.requests) == ([], [])


async def test_a_workflow_that_only_reads_can_be_the_task_model(author, model):
    model.script = lambda _: Say('{"title": "Refunds"}')
    await author.publish(chat_with_tool())
    async with client_of(author) as client:
        completion = await ask(client, [saying(prompt("title"))])
    assert completion.choices[0].message.content == '{"title": "Refunds"}'
