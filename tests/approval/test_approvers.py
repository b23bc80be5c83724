"""Who may decide a request, and the record of it."""

import pytest

from tests.support.approvals import pending, refunds
from tests.support.browser import Browser, new_address
from tests.support.user import ok, refusal

APPROVE = {"decision": "approve"}


async def decision_by(author, asked, role, email=None):
    async with Browser(author.url) as browser:
        await browser.join(author, role, email)
        return await browser.post(f"/approvals/{asked['id']}", json=APPROVE)


@pytest.mark.parametrize(
    ("approvers", "refused", "allowed"),
    [({}, "viewer", "approver"), ({"role": "owner"}, "editor", "owner")],
)
async def test_a_decision_needs_the_role(author, shop, approvers, refused, allowed):
    await author.publish(refunds(approvers=approvers))
    asked = await pending(author, (await author.run("Refund me"))["id"])
    assert refusal(await decision_by(author, asked, refused)) == (403, "forbidden")
    assert shop.paths == []
    ok(await decision_by(author, asked, allowed))


async def test_named_members_alone_decide_and_the_audit_log_says_who_did(author):
    lead = new_address()
    await author.publish(refunds(approvers={"members": [lead.upper()]}))
    asked = await pending(author, (await author.run("Refund me"))["id"])
    assert refusal(await decision_by(author, asked, "owner")) == (403, "forbidden")
    ok(await decision_by(author, asked, "approver", lead))
    [entry] = ok(await author.api.get("/audit", params={"action": "approval"}))["items"]
    assert (entry["action"], entry["subject"]) == ("approval.approved", asked["id"])
    assert entry["actor"]["email"] == lead


@pytest.mark.parametrize(("visitor", "status"), [(False, 403), (True, 200)])
async def test_whoever_started_the_run_decides_only_what_is_handed_to_them(author, visitor, status):
    await author.publish(refunds(approvers={"members": [new_address()], "visitor": visitor}))
    asked = await pending(author, (await author.run("Refund me"))["id"])
    assert refusal(await decision_by(author, asked, "editor")) == (403, "forbidden")
    assert (await author.api.post(f"/approvals/{asked['id']}", json=APPROVE)).status_code == status
