import pytest
from pydantic import TypeAdapter, ValidationError

from sabar.contracts.base import Duration

seconds = TypeAdapter(Duration).validate_python


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (90, 90),
        ("90", 90),
        ("250ms", 0.25),
        ("10m", 600),
        (" 10 Minutes ", 600),
        ("1.5h", 5400),
        ("1h30m", 5400),
        ("2 hrs 5 secs", 7205),
        ("1 week", 604800),
    ],
)
def test_a_duration_is_read_as_people_type_it(written, expected):
    assert seconds(written) == expected


@pytest.mark.parametrize(
    "written", ["", "soon", "1h30", "1,5h", "1:30", "-5s", "1 month", -1, True, 1e12, float("nan")]
)
def test_an_unclear_duration_is_refused(written):
    with pytest.raises(ValidationError):
        seconds(written)
