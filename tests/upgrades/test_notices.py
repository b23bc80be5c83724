"""An earlier release's approval service leaves alone the notices that it would get wrong."""

import re

from pydantic import BaseModel

from sabar.contracts.approvals import Recipient
from sabar.contracts.base import NAME_PATTERN
from sabar.contracts.channels import Destination
from sabar.contracts.messages import AskPerson
from tests.engine.simulation import Simulation, start
from tests.support.bare import ORG

TO = {"connection": "mail", "to": "jo@example.com", "sign_in": True}


class EarlierRecipient(BaseModel):
    """All that the first release reads, and copies from a command to a request."""

    connection: str
    to: str | None = None


def asked(**origin):
    nodes = {"start": start("check"), "check": {"type": "approval", "notify": TO}}
    return Simulation(nodes, **origin).call("check")


async def test_it_finds_no_connection_for_a_notice_that_needs_signing_in(platform):
    command, approvals = asked().model_copy(update={"org": ORG}), platform.approvals
    await approvals.set_recipients(ORG, [Recipient(**TO)])
    request = await approvals.open(AskPerson.model_validate_json(command.model_dump_json()), "")
    [sent] = command.model_dump(mode="json")["ask"]["recipients"]
    [notice] = (await approvals.table.of(ORG).get({"_id": request.id}))["notices"]
    [usual] = (await platform.database.table("approval_recipients").of(ORG).get({}))["items"]

    for each in (sent, notice, usual):
        earlier = EarlierRecipient.model_validate(each)
        assert not re.match(NAME_PATTERN, earlier.connection)
        assert Recipient.model_validate(earlier.model_dump()).model_dump() == TO
    assert request.notices[0].model_dump(include=set(TO)) == TO


def test_a_request_in_a_channel_is_a_kind_of_message_that_it_does_not_know():
    assert asked().kind == "ask_person"
    assert asked(reply_to=Destination(connection="bot", address=7)).kind == "ask_in_channel"
