"""What a run is indexed with, and the `tags` of a trigger. No server."""

import json
from types import SimpleNamespace

import pytest
from pydantic import Field

from sabar.blocks.block_types import describe
from sabar.blocks.catalog import installed_blocks
from sabar.contracts.channels import Speaker
from sabar.contracts.guardrails import Checks, Masking, Rule
from sabar.contracts.limits import Limits
from sabar.contracts.messages import Origin
from sabar.engine.definition import source
from sabar.engine.validation import validate
from sabar.runtime.finding.listings import MOST_CHARS, MOST_TERMS, START_CHARS, Listings
from sabar.runtime.finding.terms import CUT, EMPTY, MASKED, WITHHELD
from sabar.runtime.storage.masks import MaskedValue
from sabar.sdk import TriggerBlock
from sabar_api.run_search import notes_on
from tests.support.chats import MODEL
from tests.support.user import workflow

AWA = Speaker(id="221770000001", channel="whatsapp", name="Awa Diop")
LAST = {"type": "set_state", "values": {}}


def check(trigger, then=None, catalog=None):
    nodes = {"start": {"type": "manual", "next": "last"} | trigger} | (then or {"last": LAST})
    read = source.read(json.dumps(workflow(nodes)), Limits())
    return validate(read, catalog or installed_blocks(), Limits())


def mask(**checks):
    uses = {"uses": {"model": "mini"}} if "names" in checks else {}
    hide = {"type": "guardrails", "mode": "mask", "checks": checks, **uses}
    return {"last": hide} | ({"mini": MODEL} if uses else {})


async def listed(body, tags=None, then=None, event=None, known=(), **about):
    plan = check({"tags": tags or {}}, then).valid_plan()

    async def give_plan(*_):
        return plan

    async def give_known(*_):
        return list(known)

    listings = Listings(SimpleNamespace(plan=give_plan), SimpleNamespace(known=give_known))
    about |= {"workflow": "flow", "version": 1, "definition": "", "traceparent": ""}
    event = {"body": body} | (event or {})
    event |= {"user": about["speaker"].as_event()} if "speaker" in about else {}
    return await listings.of("acme", Origin(trigger="start", event=event, **about))


async def test_a_listing_has_the_values_of_the_input_and_no_secret():
    file = {"file": "blob_1", "name": "bill.pdf", "content_type": "application/pdf", "size": 7}
    body = {"order": "A-1", "api_key": "hush", "in": [{"X-Signature": "hush", "paid": True}, file]}
    event = {"headers": {"x-shop": "hush"}, "query": {"sig": "hush"}}
    fields = await listed(body | {"headers": {"a": "hush"}}, {"all": "{input.in}"}, event=event)
    assert fields["input_start"] == "order: A-1 · paid: true · in: bill.pdf"
    assert set(fields["terms"]) == {"a", "1", "a1", "true", "bill", "pdf", "#all:true, bill.pdf"}
    assert await listed(None) == {"terms": [EMPTY]}


async def test_a_large_input_is_indexed_in_part_and_says_so():
    prose = " ".join(f"word{letter}{n}x" for letter in "abcdefghij" for n in range(100))
    fields = await listed({"text": prose, "from": "awa@example.org"})
    assert {"awa@example.org", "worda0x", CUT} <= set(fields["terms"])
    assert (len(fields["terms"]), len(fields["input_start"])) == (MOST_TERMS + 1, START_CHARS)
    assert (await listed("a " * MOST_CHARS + "late"))["terms"] == ["a", CUT]
    assert (await listed([[]] * 5000 + ["late"]))["terms"] == [CUT]
    assert (await listed("a " * (MOST_CHARS // 2)))["terms"] == ["a"]
    [note] = notes_on(["cut"])
    assert f"{MOST_TERMS} different words, within {MOST_CHARS:,} characters" in note.message


async def test_a_tag_that_cannot_be_worked_out_is_left_out():
    tags = {"id": "C-{input.id}", "gone": "x {input.no.such}", "null": "{input.none}", "n": 3}
    tags |= {"usual": '{input.none ?? event.query.plan ?? "free"}', "long": "{input.long}"}
    tags |= {"empty": "{input.empty}", "token": "{input.token_text}"}
    body = {"id": 0, "none": None, "long": "x\n" * 999, "empty": " ", "token_text": "<EMAIL_1>"}
    found = (await listed(body, tags))["tags"]
    assert found == {"id": "C-0", "n": "3", "usual": "free", "long": ("x " * 100).strip()}


async def test_what_any_mask_would_hide_is_nowhere_in_a_listing():
    body = {
        "order": "A-1042",
        "phone": 33612345678,
        "say": "I am awa@example.org, password: S3cr3t!x",
    }
    body["again"] = "S3cr3t!x"
    tags = {"order": "{input.order}", "who": "{input.say}", "from": "{event.user.id}"}
    fields = await listed(body, tags, mask(pii=True, secrets=True), speaker=AWA)
    assert fields["tags"] == {"order": "A-1042"}
    assert {"a1042", MASKED} <= set(fields["terms"])
    assert "I am •••" in fields["input_start"]
    assert not [v for v in ("awa", "3361", "s3cr3t", "22177") if v in str(fields).lower()]
    assert (await listed("Hi", then=mask(secrets=True), speaker=AWA))["sender"] == "Awa Diop"


async def test_a_child_keeps_to_its_parents_masks_and_their_known_values():
    masking = Masking(table="run_1", rules=(Rule(mode="mask", checks=Checks(pii=True)),))
    known = [MaskedValue("secret", "hunter22", "hunter22", elusive=True)]
    fields = await listed("awa@example.org hunter22 <PHONE_1> hi", masking=masking, known=known)
    assert fields["terms"] == ["hi", MASKED]


@pytest.mark.parametrize(
    ("body", "checks"),
    [("Awa", {"names": True}), ("x" * 10**5, {"pii": True})],
    ids=["names", "large"],
)
async def test_an_input_that_cannot_be_masked_beforehand_is_withheld(body, checks):
    fields = await listed(body, {"team": "sales", "who": "{input}"}, mask(**checks), speaker=AWA)
    assert fields == {"tags": {"team": "sales"}, "terms": ["sales", "#team:sales", WITHHELD]}


@pytest.mark.parametrize(
    ("tags", "setting", "said"),
    [
        (["a"], "tags", "should be a map"),
        ({"a:b": "x"}, "tags.a:b", "a tag's name holds only"),
        ({"a": "x", "A": "y"}, "tags", "the same name"),
        ({f"t{n}": "x" for n in range(11)}, "tags", "at most 10"),
        ({"a": ["x"]}, "tags.a", "string"),
        ({"a": "{outputs.last.raw}"}, "tags.a", "before the run starts"),
        ({"a": "{event.headers.x-shop}"}, "tags.a", "headers, signatures and secrets"),
        ({"a": "{input.x ?? event.query.token}"}, "tags.a", "headers, signatures and secrets"),
        ({"a": "{input.x ?? none}"}, "tags.a", "text needs quotes"),
    ],
)
def test_a_wrong_tag_is_an_error_at_its_place(tags, setting, said):
    [error] = check({"tags": tags}).errors
    assert (error.node, error.setting) == ("start", setting)
    assert said in error.message


def test_only_triggers_take_tags():
    [error] = check({}, {"last": LAST | {"tags": {"a": "b"}}}).errors
    assert "unknown setting 'tags'" in error.message
    assert "did you mean 'tags'" in check({"tag": {"a": "b"}}).errors[0].message
    blocks = [describe(name, block) for name, block in installed_blocks().items()]
    tagged = {each.type for each in blocks if "tags" in each.settings_schema["properties"]}
    assert tagged == {each.type for each in blocks if each.kind == "trigger"}


class Own(TriggerBlock):
    tags: dict[str, str] = Field(default_factory=dict)


class Aliased(TriggerBlock):
    labels: list[str] = Field(alias="tags")


class Plain(TriggerBlock):
    def tags(self):
        return "its own method"


def test_a_plug_ins_own_tags_keep_their_meaning():
    catalog = {**installed_blocks(), "own": Own, "aliased": Aliased, "plain": Plain}

    def bound(kind, tags):
        return check({"type": kind, "tags": tags}, catalog=catalog).valid_plan().nodes["start"]

    own, aliased = bound("own", {"a b": "{state.x}"}), bound("aliased", ["urgent"])
    assert (own.block.tags, own.tags) == ({"a b": "{state.x}"}, {})
    assert (aliased.block.labels, aliased.tags) == (["urgent"], {})
    assert describe("aliased", Aliased).settings_schema["properties"]["tags"]["type"] == "array"
    plain = bound("plain", {"a": "b"})
    assert (plain.block.tags(), plain.block.model_dump()) == ("its own method", {})
    assert plain.tags == {"a": "b"}
