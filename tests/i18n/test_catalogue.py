"""The French catalogue is whole. `make messages` brings it up to date."""

import json

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from sabar.i18n.languages import translator_for
from sabar.i18n.templates import PLACEHOLDER, Template, is_figure
from sabar_api.translation import MESSAGES
from tests.i18n.literals import templates_in
from tests.i18n.messages import (
    ROOT,
    is_named_by,
    is_path,
    listed,
    literals,
    messages,
    read_catalogue,
)

ENTRIES = {(each.context or "", each.id): each for each in read_catalogue() if each.id}
# Fields that are named as a message would be, and that hold someone else's words.
NOT_OURS = {
    *("ChatRequest.message", "ChatTurn.message", "TurnView.message"),
    *("CallResult.error", "RememberedTurn.note", "ApiError.message", "SkippedTimes.reason"),
    *("RunFilter.error", "NewPause.reason", "PauseStatus.reason"),
    "Problem.detail",  # Translated where it is made.
}


def test_every_message_has_a_translation_and_no_entry_is_obsolete():
    done = {key for key, entry in ENTRIES.items() if entry.string and not entry.fuzzy}
    assert sorted(messages() - done) == [], "Run `make messages`, and translate these"
    assert sorted(ENTRIES.keys() - messages()) == [], "Run `make messages`"


def test_a_translation_has_the_placeholders_of_its_message():
    for (context, english), entry in ENTRIES.items():
        names = PLACEHOLDER.findall(english)
        assert sorted(PLACEHOLDER.findall(entry.string)) == sorted(names), english
        assert context or entry.string % dict.fromkeys(names, "x")


def test_what_is_left_untranslated_is_still_in_the_source():
    found = set().union(*literals().values())
    for line in listed("untranslated.txt"):
        is_used = is_path(line) and (ROOT / line).exists()
        assert is_used or any(is_named_by(line, each) for each in found), line


def test_every_field_that_may_hold_a_message_is_translated_or_known_not_to_be_ours():
    schemas = json.loads((ROOT / "proto/openapi.json").read_text())["components"]["schemas"]
    endings = ("message", "error", "errors", "warning", "warnings", "note", "notes", "reason")
    fields = {
        f"{name}.{field}"
        for name, schema in schemas.items()
        for field, shape in schema.get("properties", {}).items()
        if field.endswith((*endings, "detail")) and '"string"' in json.dumps(shape)
    }
    translated = {f"{name}.{field}" for name in MESSAGES for field in MESSAGES[name]}
    assert fields - translated - NOT_OURS == set()


def test_messages_are_found_wherever_they_stand():
    source = '''
HINTS = {"a": "Check the key"}
def check(name, size):
    """Not a message."""
    log.info("not a message")
    why = f"'{name}' has {size:,} " + ("whole rows" if size else "bare cells")
'''
    assert set(templates_in(source)) == {
        "Check the key",
        "'%(name)s' has %(size_n)s whole rows",
        "'%(name)s' has %(size_n)s bare cells",
    }


@settings(max_examples=8, deadline=None, phases=[Phase.generate])
@given(word=st.text("aZé0%{}\\$<_-/", max_size=8), quoted=st.text("aé :;.,%(){}\n", max_size=12))
def test_a_filled_template_translates_to_its_own_entry(word, quoted):
    french, wrong = translator_for("fr"), []
    for (context, english), entry in ENTRIES.items():
        template = Template.parse(english, entry.string)
        if context or template.is_glue:
            continue
        values = {
            name: f"x{quoted if template.is_quoted(index) else word}{index}"
            for index, name in enumerate(template.names)
        }
        figures = [name for name in values if is_figure(name)]
        message = english % (values | dict.fromkeys(figures, "12,345.6"))
        expected = entry.string % (values | dict.fromkeys(figures, "12\u202f345,6"))
        if french.say(message) != expected:
            wrong.append((message, french.say(message)))
    assert wrong == []
