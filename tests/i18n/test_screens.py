"""No screen shows a regular expression, a command, a variable or a capitalised placeholder."""

import json
import re

import pytest
from pydantic import BaseModel, Field, ValidationError

from sabar.blocks.catalog import installed_blocks
from sabar.contracts.failures import explain
from sabar.contracts.limits import Limits
from sabar.contracts.patterns import RULES
from sabar.contracts.schemas import Schema
from sabar.i18n.hints import without_hints
from sabar.i18n.languages import translator_for
from sabar.i18n.templates import PLACEHOLDER
from sabar_api.webapp import MISSING
from tests.i18n.messages import ROOT, read_catalogue

_FOR_OPERATORS = re.compile(
    r"SABAR_|\bsabar [a-z]|\b(ollama pull|apt install|ssh-keygen|openssl|docker|curl -)"
    r"| --[a-z]|\[[aA0]-|\\[dws]|\^\[|\bpattern ['\"]|Failed to fetch"
)
_CAPITALS = re.compile(r"\b[A-ZÀ-ÝŒ]{3,}\b")
ACRONYMS = {
    *("API", "ASCII", "AWS", "CEL", "CSV", "EOF", "HTML", "HTTP", "HTTPS", "IANA", "JPEG", "JSON"),
    *("MCP", "NATS", "NUL", "OCR", "PDF", "PEM", "PNG", "POSIX", "POST", "SMTP", "SSH", "TLS"),
    *("URL", "USD", "UTC", "UTF", "XML", "YAML", "MON", "FRI", "GET", "PUT", "PATCH", "DELETE"),
    *("IBAN", "XLSX", "SHA", "HMAC", "STARTTLS", "TSV", "ISO", "RFC", "DNS", "NSFW", "RSA"),
    *("CRM", "HEAD", "IMAP", "PKCE", "SQL", "SSE", "VPC"),
    *("SELECT", "INSERT", "CONCAT", "BEGIN", "END", "AKIA"),  # Words that users type or paste.
    "SANDBOX",  # Of `Queue.SANDBOX`, said to a block's author.
}
_STRING = re.compile(r'"((?:[^"\\\n]|\\.)*)"|`([^`]*)`')


def faults_in(text):
    return _FOR_OPERATORS.findall(text) or set(_CAPITALS.findall(text)) - ACRONYMS


def test_the_server_s_messages_are_fit_for_a_screen_without_their_hints():
    shown = []
    for entry in read_catalogue():
        if entry.id in ("", MISSING):  # With no web app, there is no screen.
            continue
        for text in (PLACEHOLDER.sub("x", each) for each in (entry.id, entry.string)):
            # A setting's help is shown whole.
            shown.append(text if entry.context else without_hints(text))
    assert [text for text in shown if faults_in(text)] == []


def test_the_app_s_own_words_are_fit_for_a_screen():
    source = ROOT / "services/api/web/src"
    files = [*source.rglob("*[mM]essages.ts"), *source.rglob("labels.ts")]
    strings = ["".join(found) for file in files for found in _STRING.findall(file.read_text())]
    shown = [re.sub(r"\$\{[^}]*\}", "", each) for each in strings]
    assert len(shown) > 1000
    assert [text for text in shown if faults_in(text)] == []


def _patterns(schema):
    if isinstance(schema, dict):
        yield from schema.get("patternProperties", ())
        if isinstance(pattern := schema.get("pattern"), str):
            yield pattern
        schema = list(schema.values())
    for each in schema if isinstance(schema, list) else ():
        yield from _patterns(each)


def test_every_pattern_of_a_route_or_a_block_is_said_in_words():
    ours = (each for each in installed_blocks().values() if each.__module__.startswith("sabar."))
    schemas = [json.loads((ROOT / "proto/openapi.json").read_text())]
    schemas += [block.model_json_schema() for block in ours]
    assert set(_patterns(schemas)) - RULES.keys() == set()


def test_an_operator_gets_the_hint_and_a_screen_does_not():
    class Theirs(BaseModel):
        code: str = Field(pattern=r"^(a|b)\d$")

    with pytest.raises(ValidationError) as refused:
        Theirs(code="c")
    messages = [
        explain(refused.value.errors()),
        Schema({"properties": {"id": {"pattern": r"^A-\d+$"}}}).mismatch({"id": "7"}),
        str(Limits().exceeded("max_nodes", "The workflow")),
    ]
    assert all(map(faults_in, messages))
    assert [translator_for("en").for_screens.say(each) for each in messages] == [
        "code: is not written in the form that it must have",
        'id: "7" is not written in the form that it must have',
        "The workflow is over the limit of 500 nodes "
        "(the server's administrator can raise this limit)",
    ]
    for message in messages:
        french = translator_for("fr").for_screens.say(message)
        assert not faults_in(french)
        assert re.search("forme attendue$|relever cette limite", french)


async def test_the_app_is_told_in_words_what_a_name_may_hold(user):
    given = {"name": "My OpenAI", "provider": "openai"}
    refused = await user.api.post("/connections", json=given, headers={"Sabar-Hints": "off"})
    assert refused.json()["detail"].startswith("name: should hold only letters")
