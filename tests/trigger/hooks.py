"""A webhook workflow that answers with the event it received."""

from tests.support.user import ok


def echo(**settings):
    hook = {"type": "webhook", "path": "in", "auth": "none", "respond": "result", "next": "keep"}
    return {"hook": hook | settings, "keep": {"type": "set_state", "values": {"event": "{event}"}}}


async def event_of(user, response):
    return (await user.ended(ok(response)["run_id"]))["state"]["event"]
