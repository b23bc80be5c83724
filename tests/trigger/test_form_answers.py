"""What a form makes of its settings and of each answer. No server is needed."""

import random

import pytest
from pydantic import ValidationError

from sabar.blocks.form_answers import value_of
from sabar.blocks.form_fields import FormField
from sabar.blocks.form_trigger import FormTrigger
from sabar.blocks.typed_numbers import read_number


@pytest.mark.parametrize(
    ("typed", "english", "french"),
    [
        ("12,5", 12.5, 12.5),
        ("12.50", 12.5, 12.5),
        ("1\u202f234,56", 1234.56, 1234.56),
        ("1,234.5", 1234.5, 1234.5),
        ("1.234.567", 1234567, 1234567),
        ("\u2212 0,125", -0.125, -0.125),
        (",5", 0.5, 0.5),
        ("1,234", "1234 or 1.234", 1.234),
        ("25.000", 25, "25000 or 25,000"),
        ("1234567890123456", "15 digits", "15 digits"),
        *((each, "in digits", "in digits") for each in ("12 €", "1,2,3", "1 2", "1e3", "nan", "-")),
    ],
)
def test_a_number_is_read_as_it_was_meant_or_refused(typed, english, french):
    for mark, expected in ((".", english), (",", french)):
        if isinstance(expected, str):
            with pytest.raises(ValueError, match=expected):
                read_number(typed, mark)
        else:
            assert read_number(typed, mark) == expected


def test_a_number_in_either_style_comes_back():
    rng = random.Random(1)
    for _ in range(2000):
        number = round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 9), rng.randint(1, 4))
        english = f"{number:,.4f}".rstrip("0") + "0"
        assert read_number(english, ".") == number
        assert read_number(english.replace(",", " ").replace(".", ","), ",") == number


def file(name, size=1):
    return {"name": name, "size": size}


@pytest.mark.parametrize(
    ("field", "sent", "message"),
    [
        ({"required": True}, [" "], "Fill in"),
        ({}, ["x" * 1001], "Shorten"),
        ({}, ["a", "b"], "could not be read"),
        ({}, [file("a.pdf")], "could not be read"),
        ({"type": "email"}, ["awa@example"], "e-mail address"),
        ({"type": "email"}, ["a@b.co\nBcc: c@d.co"], "e-mail address"),
        ({"type": "date"}, ["2027-02-30"], "a date"),
        ({"type": "date"}, ["01/02/2027"], "a date"),
        ({"type": "number", "min": 0}, ["-1"], "at least 0$"),
        ({"type": "number", "max": 2.5}, ["3"], "at most 2,5$"),
        ({"type": "choice", "options": ["a"]}, ["b"], "from the list"),
        ({"type": "choices", "options": ["a"], "required": True}, [], "at least one"),
        ({"type": "checkbox", "required": True}, [], "Tick"),
        ({"type": "file", "required": True}, [file("x", 0)], "Choose a file"),
        ({"type": "file"}, [file("a.pdf", 0)], "is empty"),
        ({"type": "file"}, [file("a"), file("b")], "only one"),
        ({"type": "file", "accept": ["PDF"]}, [file("a.exe")], "not of a kind"),
    ],
)
def test_a_wrong_answer_gets_a_sentence(field, sent, message):
    with pytest.raises(ValueError, match=message):
        value_of(FormField(name="x", **field), sent, "fr")


def test_a_text_that_lacks_a_language_is_shown_in_the_other():
    assert FormField(name="x", label={"fr": "Nom"}).label_in("en") == "Nom"


def test_zero_answers_a_required_field():
    assert value_of(FormField(name="x", type="number", required=True), ["0"], "en") == 0


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ([{"name": "a"}, {"name": "a"}], "two fields"),
        ([{"name": "_form"}], "pattern"),
        ([{"name": "a", "type": "choice"}], "needs its `options`"),
        ([{"name": "a", "type": "choice", "options": [1, "1"]}], "given twice"),
        ([{"name": "a", "min": 0}], "takes no 'min'"),
        ([{"name": "a", "label": {}}], "at least one language"),
    ],
)
def test_a_mistake_in_the_fields_is_refused(fields, message):
    with pytest.raises(ValidationError, match=message):
        FormTrigger(path="in", title="T", fields=fields)
