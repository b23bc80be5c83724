"""/hooks/{org}/{path}."""

from fastapi import APIRouter, Request, Response

from sabar.contracts.runs import RunResult
from sabar_trigger.push.replies import Accepted
from sabar_trigger.wiring import ThePushHandler

router = APIRouter(tags=["webhooks"])
PATH = "/hooks/{org}/{path:path}"
_OTHER_METHODS = ["GET", "HEAD", "PUT", "PATCH", "DELETE", "OPTIONS"]


@router.api_route(PATH, methods=_OTHER_METHODS, include_in_schema=False)
@router.post(PATH, response_model=RunResult, responses={202: {"model": Accepted}})
async def receive_webhook(
    handler: ThePushHandler, org: str, path: str, request: Request
) -> Response:
    """Start the published workflow that listens at this path."""
    return await handler.serve(org, path, request)
