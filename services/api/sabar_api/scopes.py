"""What a key that is limited to some workflows may call. Any other route refuses it."""

from collections.abc import Awaitable, Callable

from fastapi import Request

from sabar.contracts.access import Principal
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.platform import Platform
from sabar_api.generations import first_generation_seen, generation_of_run

_Check = Callable[[Platform, Principal, Request], Awaitable[bool]]


async def _always(platform: Platform, caller: Principal, request: Request) -> bool:
    return True


async def _named(platform: Platform, caller: Principal, request: Request) -> bool:
    return caller.reaches(request.path_params["name"])


async def _filtered(platform: Platform, caller: Principal, request: Request) -> bool:
    return caller.reaches(request.query_params.get("workflow", ""))


async def _its_run(platform: Platform, caller: Principal, request: Request) -> bool:
    summary = await platform.summaries.get(caller.org, request.path_params["run_id"])
    if not caller.reaches(summary.workflow):
        return False
    first = await first_generation_seen(platform, caller, summary.workflow)
    return not first or await generation_of_run(platform, caller.org, summary.id) >= first


# A file's id cannot be guessed, and such a key learns only those of its own workflows' runs.
_OPEN: dict[str, _Check] = {
    **dict.fromkeys(("who_am_i", "upload_file", "download_file"), _always),
    **dict.fromkeys(("create_run", "list_conversations", "get_conversation"), _named),
    **dict.fromkeys(("list_turns", "stop_conversation"), _named),
    "list_runs": _filtered,
    **dict.fromkeys(("get_run", "list_steps", "stream_events"), _its_run),
    **dict.fromkeys(("cancel_run", "retry_run", "answer_call"), _its_run),
}


async def check_scope(platform: Platform, caller: Principal, route: str, request: Request) -> None:
    if caller.workflows is None:
        return
    if not (route in _OPEN and await _OPEN[route](platform, caller, request)):
        names = ", ".join(caller.workflows)
        raise SabarError("forbidden", f"This key may only run, and follow the runs of: {names}")
