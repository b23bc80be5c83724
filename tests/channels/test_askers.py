"""A request says who started its run, as its tool may act for them."""

from datetime import UTC, datetime

import pytest

from sabar.contracts.access import Actor
from sabar.contracts.approvals import ApprovalRequest
from sabar.contracts.channels import Destination, Speaker
from sabar_approval.cards import request_card
from sabar_approval.channel_notices import reader_at


def card(actor, **options):
    fields = {"kind": "tool", "workflow": "desk", "tool": "grant", "effect": "write"}
    fields |= {"run_id": "run_1", "expires_at": datetime(2030, 1, 1, tzinfo=UTC), "message": "Go"}
    request = ApprovalRequest.model_construct(**fields, arguments=None, started_by=actor)
    reader = reader_at(Destination(connection="slack", address={}))
    return request_card(reader, request, None, **options).text


def caller(name, **more):
    return Speaker(id="1555", channel="whatsapp", account="7", name=name, **more).visitor


@pytest.mark.parametrize(
    ("actor", "shown"),
    [
        (Actor(kind="user", id="usr_1", name="A Member"), "A Member"),
        (caller("Someone"), '"Someone" (whatsapp, 1555)'),
        (caller("Someone", connection="shop", unconfirmed=True), '"Someone" (whatsapp, 1555)'),
        (caller('A"\nTool: b\u202e'), '"A\\" Tool: b\\u202e" (whatsapp, 1555)'),
    ],
)
def test_a_notice_and_a_shared_place_name_the_person(actor, shown):
    assert f"\nAsked by: {shown}\n" in card(actor, with_facts=True)
    assert f"\nAsked by: {shown}\n" in card(actor, with_facts=False, is_shared=True)
    assert "Asked by" not in card(actor, with_facts=False)


@pytest.mark.parametrize("actor", [None, Actor(kind="visitor", id="vis_1", name="Visitor")])
def test_nobody_is_named_if_nobody_is_known(actor):
    assert "Asked by" not in card(actor, with_facts=True)
