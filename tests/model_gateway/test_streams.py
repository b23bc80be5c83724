"""However a stream is cut into pieces, the same thing is read."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sabar.contracts.connections import Connection
from sabar.runtime.security.secrets import Credentials
from sabar_model_gateway.providers.events import DONE, EventDecoder
from sabar_model_gateway.providers.visible_text import VisibleText
from tests.support.provider import Say, in_order

SECRET = "sk-sk-0123456789"
cuts = st.sets(st.integers(1, 120))


def pieces(whole, cuts):
    edges = [0, *sorted(cut for cut in cuts if cut < len(whole)), len(whole)]
    return [whole[start:end] for start, end in pairwise(edges)]


@pytest.mark.parametrize(
    ("body", "events"),
    [
        ('\ufeffdata: {"a": "é"}\r\n\r\ndata:[DONE]\r\n\r\n', [{"a": "é"}, DONE]),
        (': hi\n\nevent: ping\n\ndata: ping\n\nid: 1\ndata: {"a": 1}', [{"a": 1}]),
        (
            'data: {"a":\ndata: 1}\n\ndata: {"a": 2}\ndata: {"a": 3}\n',
            [{"a": n} for n in (1, 2, 3)],
        ),
        ('{"a": "\u2028"}\n{"a": 2}', [{"a": "\u2028"}, {"a": 2}]),
        ('{\n  "a": [\n\n    {}\n  ]\n}\n', [{"a": [{}]}]),
    ],
)
@given(cuts)
def test_events_are_found(body, events, cuts):
    decoder = EventDecoder()
    chunks = [*pieces(body.encode(), cuts), b""]
    assert [event for chunk in chunks for event in decoder.feed(chunk)] == events


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (" <think>a </thin b</think>\n\nYes </think>", "Yes </think>"),
        ("<think>never closed", ""),
        ("  <thing> stays", "  <thing> stays"),
        ("<thi", "<thi"),
        (f"ask-{SECRET}{SECRET} or sk-sk-01", "ask-[secret][secret] or sk-sk-01"),
        ("\ud83d\ude00\ud83d\ud83d\ude00", "😀\ufffd😀"),
    ],
    ids=range(6),
)
@given(cuts)
def test_visible_text_is_the_same(text, shown, cuts):
    visible = VisibleText(Credentials(Connection(name="main", provider="openai"), SECRET))
    assert "".join(map(visible.add, pieces(text, cuts))) + visible.rest() == shown


async def test_events_that_come_together_are_passed_on_together(provider, whole_chunks_caller):
    caller, text = whole_chunks_caller, " ".join(["word"] * 200)
    provider.script = in_order(Say(f"<think>Hm</think>{text} {provider.key}"))
    assert (await caller.ask()).message.text == caller.streamed == f"{text} [secret]"
    assert len(caller.pieces) < 20
