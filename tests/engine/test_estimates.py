import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sabar.contracts.evaluations import Measure, Scorecard
from sabar.contracts.scores import Score
from sabar.engine.evaluation.estimates import estimate, scale_of, totals_of


@pytest.mark.parametrize("rows", [5, 20, 100])
@pytest.mark.parametrize(
    ("outcomes", "scale"),
    [
        ([0, 1], (0, 1)),
        ([0] + [1] * 19, (0, 1)),
        ([1, 3, 4, 5, 5, 5, 5, 5], (1, 5)),
        ([-1, 1] + [0] * 8, (-1, 1)),
    ],
)
def test_the_range_holds_the_true_mean_about_95_times_in_100(rows, outcomes, scale):
    draw, truth = random.Random(1), sum(outcomes) / len(outcomes)
    ranges = [estimate(draw.choices(outcomes, k=rows), *scale) for _ in range(500)]
    assert sum(each.low <= truth <= each.high for each in ranges) >= 0.92 * 500


def test_the_range_narrows_with_rows_and_never_to_nothing():
    few, many = estimate([1] * 5, 0, 1), estimate([1] * 500, 0, 1)
    assert few.low < 0.6 < 0.98 < many.low < many.mean == many.high == 1


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.none() | st.integers(-20, 20) | st.floats(-1e99, 1e99), max_size=30))
def test_each_score_is_in_one_bin_and_a_missing_one_in_no_figure(values):
    cards = [("succeeded", Scorecard(scores={"m": Score(value=each)})) for each in values]
    totals = totals_of([Measure(name="m", type="expression")], cards)
    [total], present = totals.metrics, [each for each in values if each is not None]
    assert sum(each.rows for each in total.bins) == total.scored == len(present)
    assert total.missing == totals.incomplete == values.count(None)
    if present:
        assert total.score.low <= total.score.mean <= total.score.high
    else:
        assert total.score is None


def test_small_values_are_judged_on_their_own_scale():
    least, most = scale_of(Measure(name="cost", type="expression"), [0.001, 0.02])
    assert estimate([0.019] * 100, least - most, most - least).low > 0
