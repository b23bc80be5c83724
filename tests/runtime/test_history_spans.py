"""The arithmetic by which histories share their messages, and where a long one is cut."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from sabar.runtime.storage.histories import spans
from sabar.runtime.storage.histories.spans import MOST_SPANS, Place, Span
from sabar.runtime.storage.recent_turns import PastTurn, with_stable_start

ITEMS = st.lists(st.sampled_from(["a", "b", "c" * 60, "d" * 200, "e" * 200]), max_size=40)
SPANS = st.builds(
    lambda book, start, length: Span(book, start, start + length),
    st.sampled_from("xy"),
    st.integers(0, 30),
    st.integers(1, 12),
)


def covered(some):
    return {(span.book, at) for span in some for at in range(span.start, span.stop)}


@given(ITEMS, ITEMS)
def test_an_item_is_matched_only_with_its_equal_and_at_most_once(known, wanted):
    found = spans.matches(known, wanted)
    taken = [index for index in found if index is not None]
    assert [w if i is None else known[i] for i, w in zip(found, wanted, strict=True)] == wanted
    assert len(set(taken)) == len(taken)


@given(ITEMS, ITEMS)
def test_all_of_a_history_that_only_grew_is_matched(known, added):
    known = ["f" * 200, *known]
    assert spans.matches(known, known + added) == [*range(len(known)), *[None] * len(added)]


@given(st.lists(SPANS, max_size=6), SPANS)
def test_spans_join_and_subtract_as_sets_do(some, taken):
    joined = [span for own in spans.by_book(some).values() for span in own]
    assert covered(joined) == covered(some)
    assert sum(span.stop - span.start for span in joined) == len(covered(some))
    assert covered(spans.without(joined, taken)) == covered(some) - covered([taken])


@given(st.lists(st.integers(1, 3), min_size=1, max_size=6), st.data())
def test_a_lists_spans_cover_its_places_in_order_and_no_others(counts, data):
    book = [Place("x", page, at, n) for page, n in enumerate(counts) for at in range(n)]
    cuts = data.draw(st.lists(st.slices(len(book)), max_size=3))
    places = [place for cut in cuts for place in book[cut]]
    read = [
        Place("x", page, at, counts[page])
        for span in spans.spans_of(places)
        for page in span.pages
        for at in span.indexes(page, counts[page])
    ]
    assert (read, len(spans.spans_of(book))) == (places, 1)


def test_a_history_that_breaks_at_every_turn_keeps_few_spans_and_is_seldom_copied():
    places, stored = [], 0
    for turn in range(500):
        kept = [place for place in spans.compacted([*places, None]) if place]
        new = turn + 1 - len(kept)
        places, stored = kept + [Place(str(turn), 0, at, new) for at in range(new)], stored + new
        assert len(spans.spans_of(places)) <= MOST_SPANS
    assert stored < 500 * 4


@given(st.lists(st.integers(0, 500), max_size=30))
def test_a_cut_history_keeps_its_latest_turns_and_three_quarters_of_what_fits(sizes):
    turns = [PastTurn(f"run_{at}", (), size) for at, size in enumerate(sizes)]
    kept = with_stable_start(turns)
    assert kept == turns[: len(kept)]
    assert len(kept) >= 0.75 * len(turns)
    assert sum(turn.size for turn in kept) >= 0.75 * sum(sizes)


def test_the_start_of_a_cut_history_seldom_moves():
    turns = [PastTurn(f"run_{at}", (), 1) for at in range(1200)]
    starts = [with_stable_start(turns[end : end - 200 : -1])[-1] for end in range(200, 1200)]
    assert sum(one != other for one, other in pairwise(starts)) < 80
