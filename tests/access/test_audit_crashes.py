"""An audit entry is stored before its change, so a crash between the two hides nothing."""

import asyncio

import pytest

from sabar.contracts.access import SYSTEM
from sabar.contracts.failures import SabarError
from tests.support.bare import ORG


async def entries(audit):
    page = await audit.page(ORG, None, 10)
    return [(each.subject, each.details, each.unconfirmed) for each in page.items]


async def test_an_entry_is_there_before_its_change_and_confirmed_after(platform):
    audit = platform.audit
    async with audit.recording(ORG, SYSTEM, "key.created", "ci", {"role": "owner"}) as entry:
        assert await entries(audit) == [("ci", {"role": "owner"}, True)]
        entry.subject, entry.details = "key_1", {"name": "ci"}
    assert await entries(audit) == [("key_1", {"name": "ci"}, False)]


@pytest.mark.parametrize(
    ("error", "stays"),
    [
        (asyncio.CancelledError(), True),
        (ConnectionError(), True),
        (SabarError("unavailable", "No answer"), True),
        (SabarError("not_found", "No such key"), False),
    ],
)
async def test_only_a_refusal_withdraws_an_entry(platform, error, stays):
    with pytest.raises(type(error)):
        async with platform.audit.recording(ORG, SYSTEM, "key.revoked", "key_1"):
            raise error
    assert await entries(platform.audit) == [("key_1", {}, True)] * stays


async def test_a_change_that_is_repeated_or_changes_nothing_adds_no_entry(platform):
    for once, changed in (("v1", True), ("v1", True), (None, False)):
        async with platform.audit.recording(ORG, SYSTEM, "workflow.published", "flow") as entry:
            entry.once, entry.changed = once, changed
    assert await entries(platform.audit) == [("flow", {}, False)]
