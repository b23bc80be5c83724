"""Commentary and reasoning are no part of the answer."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sabar.contracts.transcript import ModelChoice, ModelRequest
from sabar_model_gateway.providers.answer_text import AnswerText
from sabar_model_gateway.providers.quirks import may_serve_open_models
from tests.model_gateway.caller import WEATHER, answered, user
from tests.model_gateway.test_responses import COMPLETED, done, message, stream
from tests.support.provider import Call, Comment, Refuse, Say, Think, Truncate, in_order

A = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
responses = pytest.mark.parametrize("wire", ["responses"])
chat = pytest.mark.parametrize("wire", ["chat_completions"])
both_ways = pytest.mark.parametrize("streams", [True, False], ids=["stream", "plain"])


@responses
@both_ways
async def test_the_final_answer_alone_is_the_answer(provider, caller, streams):
    provider.streams = streams
    provider.script = in_order([Comment('Maybe {"a": 0}'), Say('{"a": 1}')], Say("Bye"))
    reply = await caller.ask(output=A)
    assert reply.message.text == caller.streamed == '{"a": 1}'
    await caller.ask(*answered(reply), user("Thanks"))
    replayed = provider.requests[1].body["input"][1:3]
    assert [item["phase"] for item in replayed] == ["commentary", "final_answer"]


@responses
@both_ways
@pytest.mark.parametrize(
    ("rest", "text"), [([Call("weather")], "Looking"), ([], "Looking"), ([Refuse("No")], "No")]
)
async def test_commentary_is_the_text_only_without_an_answer(provider, caller, streams, rest, text):
    provider.streams, provider.script = streams, in_order([Comment("Looking"), *rest])
    assert (await caller.ask(tools=[WEATHER])).message.text == caller.streamed == text


@responses
@pytest.mark.parametrize(
    ("phases", "answer"),
    [
        (("commentary", "final_answer"), "Two"),
        (("final_answer", "commentary"), "One"),
        ((None, "final_answer"), "Two"),
        (("commentary", None), "Two"),
        (("commentary", "commentary"), "One\n\nTwo"),
        (("final_answer", "final_answer"), "One\n\nTwo"),
    ],
)
@pytest.mark.parametrize("named_at_once", [True, False])
async def test_phases_count_whenever_they_are_named(
    provider, caller, phases, answer, named_at_once
):
    events = []
    for text, phase in zip(("One", "Two"), phases, strict=True):
        begun = message("", phase=phase if named_at_once else None)
        events += [
            {"type": "response.output_item.added", "item": begun},
            {"type": "response.output_text.delta", "delta": text},
            done(**message(text, phase=phase)),
        ]
    provider.script = in_order(stream(*events, COMPLETED))
    assert (await caller.ask()).message.text == answer


@both_ways
async def test_reasoning_with_only_a_closing_tag_is_not_the_json(provider, caller, streams):
    provider.streams = streams
    provider.script = in_order(Say('maybe {"a": 0}</think>{"a": 1}'))
    assert (await caller.ask(output=A)).message.text == caller.streamed == '{"a": 1}'


@chat
async def test_a_model_that_reasoned_this_way_once_streams_only_its_answers(provider, caller):
    answer = "The answer to your question is that two and two make four."
    provider.script = lambda _: Say(f"Hm, five? No.\n</think>\n\n{answer}")
    assert (await caller.ask()).message.text == answer
    assert (await caller.ask()).message.text == caller.streamed == answer
    assert len(caller.pieces) > 1

    provider.script = in_order([Say("I need the tool.</think>"), Call("weather")], Truncate("Hm"))
    assert (await caller.ask(tools=[WEATHER])).message.text == caller.streamed == ""
    assert (await caller.ask()).message.text == caller.streamed == ""


@chat
async def test_a_model_that_stops_reasoning_streams_again(provider, caller):
    provider.script = in_order(Say("Hm</think>Hi"), *[Say("Hi there")] * 4)
    await caller.ask()
    streamed = [await caller.ask() and caller.pieces for _ in range(4)]
    assert streamed == [["Hi there"]] * 3 + [["Hi", " there"]]


@chat
@pytest.mark.parametrize("before", [Think("Hm"), Say("<think>Hm</think>")])
async def test_after_reasoning_of_another_kind_a_tag_is_text(provider, caller, before):
    provider.script = in_order([before, Say("One\n</think>\nTwo")])
    assert (await caller.ask()).message.text == "One\n</think>\nTwo"


@chat
async def test_a_tag_that_the_user_wrote_may_be_repeated(provider, caller):
    provider.script = in_order(Say("One\n</think>\nTwo"))
    reply = await caller.ask(opening="Repeat this: One\n</think>\nTwo")
    assert reply.message.text == "One\n</think>\nTwo"


def test_the_makers_of_closed_models_are_not_suspected():
    assert not may_serve_open_models("https://api.openai.com/v1")
    assert may_serve_open_models("http://127.0.0.1:11434")


def read(text, cuts, *, output=None, expected=False):
    choice = ModelChoice(connection="main", model="small-1")
    request = ModelRequest(choice=choice, messages=(user("Hi"),), output=output)
    collected, streamed = AnswerText(request, possible=True, expected=expected), ""
    places = sorted({0, len(text), *(cut for cut in cuts if cut < len(text))})
    for start, end in pairwise(places):
        collected.add(text[start:end])
        streamed += collected.take()
    answer = collected.finish(has_calls=False, truncated=False)
    collected.settle(answer)
    return answer, streamed + collected.take()


cuts = st.sets(st.integers(0, 90))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Hm.\n</think>\n\nFour", "Four"),
        ("Good or bad?</think> positive", "positive"),
        ("Hm. </think> Four", "Four"),
        ("</think>\n\n**Four**", "**Four**"),
        ("I see `</think>` here.\n</think>\nIt is a tag: </think>.", "It is a tag: </think>."),
        ("Hm</think>" + " " * 40 + "Four", "Four"),
    ],
)
@given(cuts)
def test_reasoning_is_cut_however_it_arrives(text, answer, cuts):
    assert read(text, cuts, expected=True) == (answer, answer)
    first_answer, first_stream = read(text, cuts)
    assert first_answer == answer
    assert first_stream in (text, answer)


@pytest.mark.parametrize(
    "text",
    [
        "The tag </think> ends the reasoning.",
        "</think> is the closing tag.",
        "Close it with `</think>`, then answer.",
        "Write '</think>' there.",
        "Like this:\n```\nHm\n</think>\n```\nDone.",
        "Use <think>\nHm\n</think>\naround it.",
        '{"a": "x</think>{}"}',
        "It ends in this.\n</think>",
    ],
)
@given(cuts)
def test_a_quoted_tag_stays(text, cuts):
    assert read(text, cuts) == read(text, cuts, output=A) == (text, text)


@pytest.mark.parametrize("reasoning", ['{"a": 0}', 'It is 5" wide', "so maybe ", "```json\n{"])
def test_json_after_the_tag_is_the_answer_whatever_came_before(reasoning):
    assert read(f'{reasoning}</think>{{"a": 1}}', (), output=A)[0] == '{"a": 1}'


@given(st.lists(st.sampled_from(["</think>", "a b", " ", "\n", "`", '"', ".", "<think>"])), cuts)
def test_the_answer_is_an_end_of_the_text_that_the_pieces_do_not_change(parts, cuts):
    text = "".join(parts)
    answer, streamed = read(text, cuts)
    assert answer == read(text, ())[0]
    assert text.endswith(answer)
    assert streamed in (text, answer)
