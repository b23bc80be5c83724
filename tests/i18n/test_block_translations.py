"""A plug-in block's own title and translations."""

from typing import ClassVar, Literal

from sabar.blocks.block_types import describe, translations_of
from sabar.sdk import TriggerBlock
from sabar_api.block_translations import translated_block


class NewMail(TriggerBlock):
    """Reads mail
    as it comes."""

    translations: ClassVar = {
        "fr": {
            "New mail": "Nouveau courriel",
            "Reads mail as it comes.": "Lit le courrier.",
            "Which ones": "Lesquels",
            "Not read": "Non lus",
        }
    }

    which_ones: Literal["all", "not_read"] = "all"
    extra: dict[str, str] = {"description": "Not read"}  # noqa: RUF012


class Glossary(TriggerBlock):
    title: str
    translations: dict[str, dict[str, str]] = {"fr": {"Glossary": "Glossaire"}}  # noqa: RUF012


def in_french(name, block):
    return translated_block(describe(name, block), translations_of(block, "fr"))


def test_its_title_help_labels_and_choices_are_translated_but_no_value():
    block = in_french("new_mail", NewMail)
    which, extra, _tags = block.settings_schema["properties"].values()
    assert (block.title, block.description) == ("Nouveau courriel", "Lit le courrier.")
    assert (which["x-label"], which["x-labels"]) == ("Lesquels", {"not_read": "Non lus"})
    assert (which["enum"], extra["default"]) == (["all", "not_read"], {"description": "Not read"})
    assert "Lesquels" not in describe("new_mail", NewMail).model_dump_json()


def test_settings_named_title_and_translations_stay_settings():
    block = in_french("glossary", Glossary)
    assert (block.title, block.settings_schema["required"]) == (None, ["title"])
    assert Glossary(title="a", translations={"de": {}}).translations == {"de": {}}
