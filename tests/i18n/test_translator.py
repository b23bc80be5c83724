import pytest
from pydantic import BaseModel, Field, ValidationError

from sabar.contracts.failures import Finding, InvalidWorkflow, explain
from sabar.contracts.limits import Limits
from sabar.contracts.schemas import Schema
from sabar.i18n.languages import negotiate, translator_for


def french(message):
    return translator_for("fr").say(message).replace("\u00a0", " ").replace("\u2019", "'")


@pytest.mark.parametrize(
    ("header", "language"),
    [
        ("", "en"),
        ("fr", "fr"),
        ("FR-sn", "fr"),
        ("en-GB,en;q=0.9,fr;q=0.8", "en"),
        ("en;q=0.5, fr-CA", "fr"),
        ("wo, fr;q=0.5, *;q=0.1", "fr"),
        ("*, fr;q=0.5", "en"),
        ("fr;q=0", "en"),
        ("fry", "en"),
        ('fr;q=soon,;;="é', "en"),
    ],
)
def test_the_language_is_negotiated(header, language):
    assert negotiate(header).language == language


def test_a_message_inside_another_is_translated_and_its_figures_are_french():
    message = str(Limits().exceeded("max_table_rows", "The table"))
    assert (
        french(message) == "La table dépasse la limite de 10\u202f000 lignes (SABAR_MAX_TABLE_ROWS)"
    )


def test_joined_findings_are_each_translated():
    findings = [
        Finding(message="unknown port 'a'; did you mean 'b'?", node="is required", line=3),
        Finding(message="should be text; put it in quotes", node="n", setting="s", line=4),
    ]
    assert french(str(InvalidWorkflow(findings))) == (
        "ligne 3, nœud « is required » : sortie « a » introuvable ; vouliez-vous dire « b » ? ; "
        "ligne 4, nœud « n », réglage « s » : doit être un texte ; mettez-le entre guillemets"
    )


def test_other_people_s_words_stay_as_they_are():
    for theirs in ("Row 3 is bad: call me", "Comment", "should we go on", "a: b; c. d\n" * 700):
        assert translator_for("fr").say(theirs) == theirs
    assert french("The server answered 422: Field required") == (
        "Le serveur a répondu 422 : Field required"
    )


def test_the_libraries_messages_are_translated():
    class Order(BaseModel):
        id: int
        size: int = Field(ge=1)
        lines: list[int] = Field(min_length=1)

    with pytest.raises(ValidationError) as refused:
        Order(size=0, lines=[])
    assert french(explain(refused.value.errors())) == (
        "id : Ce champ est obligatoire ; size : La valeur doit valoir au moins 1 ; "
        "lines : La liste doit compter au moins un élément"
    )
    schema = Schema({"required": ["id"], "properties": {"a": {"type": "integer"}}})
    assert set(french(schema.mismatch({"a": "x"})).split(" ; ")) == {
        '"id" est une propriété obligatoire',
        'a: "x" n\'est pas de type "integer"',
    }
