"""Hints may be lost, repeated or late. The reader must not show it."""

from hypothesis import given
from hypothesis import strategies as st

from sabar.contracts.facts import TOP
from sabar.contracts.messages import TextStreamed
from sabar.contracts.subjects import Queue
from sabar.engine.machine.calls import ModelCall
from sabar.engine.machine.state import Context, Step
from sabar.runtime.runs.live_text import LiveText

SAID = {1.0: "The first delivery", 2.0: "The second one"}
CALL = ModelCall(id="c", attempt=1, node="m", queue=Queue.MODELS, timeout=1, sent_at=0)


def live_text():
    step = Step("a", "a", (), TOP, "running", Context(), call=CALL)
    return LiveText(step, answer=True, seen_before=False)


def piece(began, start, length):
    text = SAID[began][start : start + length]
    return TextStreamed(step="a", call="c", attempt=1, began=began, offset=start, text=text)


def shown(text, events):
    for event in events:
        text = "" if event.type == "text.reset" else text
        assert event.offset == len(text)
        text += event.text
    return text


DELIVERIES = st.sampled_from(list(SAID))


@given(st.lists(st.builds(piece, DELIVERIES, st.integers(0, 8), st.integers(1, 8))), DELIVERIES)
def test_any_order_of_pieces_shows_the_start_of_one_text_and_ends_as_the_log(pieces, winner):
    live, text, latest = live_text(), "", 0
    for each in pieces:
        text, latest = shown(text, live.take(each)), max(latest, each.began)
        assert SAID[latest].startswith(text)
    assert shown(text, live.end(SAID[winner])) == (SAID[winner] if text else "")


def test_a_gap_is_asked_about_once_and_filled_by_the_answer():
    live = live_text()
    text, gaps = "", []
    for each in (piece(1.0, 0, 4), piece(1.0, 6, 2), piece(1.0, 8, 2), piece(1.0, 4, 6)):
        text = shown(text, live.take(each))
        gaps.append(live.has_new_gap(each))
    assert (text, gaps) == ("The first ", [False, True, False, False])
