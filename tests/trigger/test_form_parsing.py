"""A URL-encoded form is read as the standard library reads it, in far less memory."""

import random
import tracemalloc
from urllib.parse import parse_qsl

from sabar_trigger.push.payloads import form_fields, grouped


def test_random_forms_are_read_as_parse_qsl_reads_them():
    chance = random.Random(5)
    for _ in range(2000):
        pieces = ("a", "b", "=", "&", "+", "%", "%2", "%26", "%3d", "%2B", "%C3%A9", ";", "\n")
        form = "".join(chance.choices(pieces, k=chance.randrange(12)))
        expected = grouped(parse_qsl(form, keep_blank_values=True))
        assert form_fields(form.encode(), "utf-8") == expected, form


def test_a_long_escaped_value_takes_a_few_times_its_size():
    form = b"text=" + b"%C3%A9a" * 100_000
    tracemalloc.start()
    fields = form_fields(form)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fields == {"text": "éa" * 100_000}
    assert peak < 15 * len(form)
