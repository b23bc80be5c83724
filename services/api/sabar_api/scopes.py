"""What a key that is limited to some workflows may call. Any other route refuses it."""

from typing import Literal

from fastapi import Request

from sabar.contracts.access import Principal
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.web.callers import identify, session_of
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.sessions import Session, Sessions
from sabar.runtime.storage.summaries import Summaries
from sabar_api.generations import Generations

_Scope = Literal["any", "path", "query", "run"]
"""Where a route names its workflow: nowhere, in its path, in its query, or through a run."""

# A file's id cannot be guessed, and such a key learns only those of its own workflows' runs.
_ALLOWED_ROUTES: dict[str, _Scope] = {
    **dict.fromkeys(("who_am_i", "upload_file", "download_file"), "any"),
    **dict.fromkeys(("create_run", "list_conversations", "get_conversation"), "path"),
    **dict.fromkeys(("list_turns", "stop_conversation"), "path"),
    **dict.fromkeys(("list_runs", "group_failures"), "query"),
    **dict.fromkeys(("get_run", "list_steps", "stream_events"), "run"),
    **dict.fromkeys(("cancel_run", "retry_run", "answer_call"), "run"),
    "list_bulk_jobs": "query",
    # These check the workflow that the job's filter names.
    **dict.fromkeys(
        ("start_bulk_job", "get_bulk_job", "list_skipped_runs", "stop_bulk_job"), "any"
    ),
}


class AccessControl:
    """Find out who sent a request, and hold a limited key to its workflows."""

    def __init__(
        self, keys: Keys, sessions: Sessions, summaries: Summaries, generations: Generations
    ) -> None:
        self._keys = keys
        self._sessions = sessions
        self._summaries = summaries
        self._generations = generations

    async def identify(self, request: Request) -> Principal:
        return await identify(self._keys, self._sessions, request)

    async def session(self, request: Request) -> Session:
        return await session_of(self._sessions, request)

    async def check_scope(self, caller: Principal, route: str, request: Request) -> None:
        if caller.workflows is not None and not await self._is_in_scope(caller, route, request):
            names = ", ".join(caller.workflows)
            raise SabarError("forbidden", f"This key may only run, and follow the runs of: {names}")

    async def _is_in_scope(self, caller: Principal, route: str, request: Request) -> bool:
        match _ALLOWED_ROUTES.get(route):
            case "any":
                return True
            case "path":
                return caller.reaches(request.path_params["name"])
            case "query":
                return caller.reaches(request.query_params.get("workflow", ""))
            case "run":
                run = await self._summaries.get(caller.org, request.path_params["run_id"])
                return caller.reaches(run.workflow) and await self._generations.is_visible(
                    caller, run.workflow, run.id
                )
            case None:
                return False
