"""The addresses at which a request is shown."""

from yarl import URL

from sabar.contracts.approvals import ApprovalRequest
from sabar.runtime.hosting.settings import Settings


def web_app_link(settings: Settings, org: str, request: ApprovalRequest) -> str | None:
    """Give a link that only a member who signs in can use. None if Sabar has no public address."""
    if not settings.public_url:
        return None
    return str(URL(str(settings.public_url)) / "approvals" % {"request": request.id, "org": org})


def decision_link(settings: Settings, org: str, request: ApprovalRequest, token: str) -> str:
    return str(URL(str(settings.public_url)) / "decide" / org / request.id % {"token": token})
