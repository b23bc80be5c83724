"""Generated inputs for the parsers, the same on every run."""

import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.getenv("FUZZ_EXAMPLES", "200")),
    suppress_health_check=[HealthCheck.too_slow],
)


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=14).map("".join)


templates = made_of(
    *("{input", "{args", "{outputs", "{run", "{input}", "{state.x}", ".x", ".0", ".hook", "[0]"),
    *('["', '"]', "\\ud800", " ?? ", '"', "'", "{", "}", "}", "}"),
)


def json_values(text):
    numbers = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
    return st.recursive(
        st.none() | st.booleans() | numbers | text,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
        max_leaves=8,
    )
