"""Requests that wait for a person, and who is told of them."""

from typing import Annotated

from fastapi import Query
from pydantic import BeforeValidator

from sabar.blocks.notices import Notices
from sabar.contracts.approvals import (
    ApprovalRequest,
    ApprovalStatus,
    AskKind,
    PersonsDecision,
    Recipient,
)
from sabar.contracts.base import UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.runtime.runs.approval_decisions import may_decide, not_an_approver
from sabar_api.routing import PAGE_SIZE, Cursor, Limit, Owner, Viewer, api_router
from sabar_api.wiring import TheApprovals, TheAudit, TheConnections, TheDecisions

router = api_router("approvals")

_OR_ANY = BeforeValidator(lambda text: text or None)


class UsualNotices(UserInput):
    notify: Notices


@router.get("/approvals")
async def list_approvals(
    approvals: TheApprovals,
    caller: Viewer,
    status: Annotated[ApprovalStatus | None, _OR_ANY] = None,
    kind: Annotated[AskKind | None, _OR_ANY, Query(description="By default, no question")] = None,
    workflow: str | None = None,
    run: Annotated[str | None, Query(description="With those of its child runs")] = None,
    standalone_questions: Annotated[
        bool, Query(description="With the questions that belong to no conversation")
    ] = False,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[ApprovalRequest]:
    """List the requests, newest first."""
    filters = status, kind, workflow, run
    return await approvals.page(
        caller.org, *filters, cursor or None, limit, standalone_questions=standalone_questions
    )


@router.get("/approvals/{approval}")
async def get_approval(approvals: TheApprovals, caller: Viewer, approval: str) -> ApprovalRequest:
    return await approvals.get(caller.org, approval)


@router.post("/approvals/{approval}")
async def decide_approval(
    approvals: TheApprovals,
    decisions: TheDecisions,
    caller: Viewer,
    approval: str,
    given: PersonsDecision,
) -> ApprovalRequest:
    """Decide a request whose `approvers` name the caller. A second decision gets 409."""
    request = await approvals.get(caller.org, approval)
    if not may_decide(caller.actor, request):
        raise not_an_approver(request)
    return await decisions.decide(caller.org, request, caller.actor, given)


@router.get("/approval-notices")
async def list_approval_notices(approvals: TheApprovals, caller: Viewer) -> Page[Recipient]:
    """List who is told of every request, beside those whom its node names."""
    return Page(items=list(await approvals.recipients(caller.org)))


@router.put("/approval-notices")
async def set_approval_notices(
    approvals: TheApprovals,
    audit: TheAudit,
    connections: TheConnections,
    caller: Owner,
    given: UsualNotices,
) -> Page[Recipient]:
    """Set who is told of every request. A link can decide, so only an owner may."""
    for notice in given.notify:
        connection = await connections.get(caller.org, notice.connection)
        if mistake := notice.mistake({"connection": connection.provider}):
            raise SabarError("invalid_request", mistake)
    recipients = [each for notice in given.notify for each in notice.recipients()]
    details = {"recipients": [each.to or each.connection for each in recipients]}
    async with audit.recording(
        caller.org, caller.actor, "approval_notices.set", caller.org, details
    ):
        await approvals.set_recipients(caller.org, recipients)
    return Page(items=recipients)
