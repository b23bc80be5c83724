"""Histories that memory or a fallback brings, on every wire."""

from base64 import b64encode

import pytest

from sabar.contracts.transcript import (
    AssistantMessage,
    ImagePart,
    TextPart,
    ToolCallPart,
    ToolMessage,
    UserMessage,
)
from tests.model_gateway.caller import WEATHER, answered, user
from tests.support.provider import Call, Say, Think, in_order

PIXELS = b"\x89PNG\r\n\x1a\n\xff\xfe"


def said(text, *ids, name="weather"):
    calls = (ToolCallPart(id=id, name=name, arguments="{}") for id in ids)
    return AssistantMessage(parts=(TextPart(text=text), *calls))


def result(id, text, name="weather", **more):
    return ToolMessage(call_id=id, name=name, text=text, **more)


def image(media_type):
    return ImagePart(media_type=media_type, data=b64encode(PIXELS).decode())


@pytest.mark.parametrize("tools", [[], [WEATHER]], ids=["no tools", "tools"])
@pytest.mark.parametrize(
    ("history", "words"),
    [
        ([said("Welcome"), user("Hi")], ["Welcome", "Hi"]),
        ([user("One"), user("Two"), said("Three"), said("Four")], ["One", "Two", "Three", "Four"]),
        ([user(" "), said(""), user("Hi"), said("\n"), UserMessage(parts=())], ["Hi"]),
        ([said("", "a"), result("a", "", is_error=True), user("So?")], ["So?"]),
        ([user("Hi"), said("", "a", "b"), result("b", "Bee"), user("So?")], ["no result", "Bee"]),
        ([result("a", "Lost"), user("Hi")], ["Hi"]),
        ([user("Hi"), said("", "f.x:0/" + "y" * 80), result("f.x:0/" + "y" * 80, "Far")], ["Far"]),
        (
            [user("Hi"), said("", "c0"), result("c0", "1st"), said("", "c0"), result("c0", "2nd")],
            ["1st", "2nd"],
        ),
        ([user("Hi"), said("", "a", name="2 gone"), result("a", "Old", "2 gone")], ["Old"]),
        ([], []),
    ],
    ids=[
        *("assistant first", "twice in a row", "blanks", "empty result", "call without result"),
        *("result without call", "foreign id", "repeated id", "tool that is gone", "nothing"),
    ],
)
async def test_an_awkward_history_is_accepted_in_order(provider, caller, history, words, tools):
    provider.script = in_order(Say("Fine"))
    assert (await caller.ask(*history, opening=None, tools=tools)).message.text == "Fine"
    [seen] = provider.requests
    transcript = " ".join(text for _, text in seen.history)
    places = [transcript.index(word) for word in words]
    assert places == sorted(places)
    assert seen.tools == [tool.name for tool in tools]


async def test_a_remembered_call_stays_a_call(provider, caller):
    provider.script = in_order(Say("Fine"))
    await caller.ask(said("", "a"), result("a", "31"), said("Hot"), user("And?"), tools=[WEATHER])
    assert provider.requests[0].history == [
        *(("user", "Hello"), ("assistant", ""), ("tool", "31")),
        *(("assistant", "Hot"), ("user", "And?")),
    ]


async def test_reasoning_does_not_go_to_another_model_of_the_connection(provider, caller):
    provider.script = in_order([Think("A private thought"), Call("weather")], Say("Hot"))
    first = await caller.ask(tools=[WEATHER])
    caller.model = "large-1"
    await caller.ask(*answered(first, "31"), tools=[WEATHER])
    assert provider.requests[1].tool_results == ["31"]
    assert "A private thought" not in str(provider.requests[1].body)


async def test_images_go_with_their_message(provider, caller, wire):
    provider.script = in_order(Say("Two dots"))
    both = UserMessage(parts=(image("image/png"), TextPart(text="And?"), image("image/jpeg")))
    await caller.ask(said("Hi"), both)
    types = [None, None] if wire == "ollama" else ["image/png", "image/jpeg"]
    assert provider.requests[0].images == [(kind, PIXELS) for kind in types]
    assert provider.requests[0].user == "And?"


async def test_an_image_of_another_type_is_refused_unsent(provider, caller):
    failure = await caller.failure(UserMessage(parts=(image("image/svg+xml"),)))
    assert (failure.code, provider.requests) == ("unsupported_image", [])
    assert "'image/svg+xml'. Send one of image/png" in failure.message


async def test_an_earlier_image_of_another_type_does_not_fail_the_turn(provider, caller):
    provider.script = in_order(Say("Fine"))
    earlier = UserMessage(parts=(image("image/svg+xml"), image("image/png")))
    await caller.ask(earlier, said("Nice"), user("And now?"))
    [seen] = provider.requests
    assert [content for _, content in seen.images] == [PIXELS]
    assert "an image of a type that you cannot be shown" in str(seen.history)
