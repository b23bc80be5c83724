"""An agent with the sandbox's tools, whose model makes the calls that a test lists."""

from tests.support.chats import chat
from tests.support.provider import Call, Say, in_order
from tests.support.user import ok


def analyst(**python):
    return chat(uses={"model": "mini", "tools": ["python", "shell"]}) | {
        "python": {"type": "code_interpreter", **python},
        "shell": {"type": "shell"},
    }


def python(code):
    return Call("python", {"code": code})


def shell(command):
    return Call("shell", {"command": command})


async def turn(user, model, *calls, **fields):
    """The run, and what the model was told of each call."""
    model.script = in_order(*calls, Say("Done."))
    run = await user.run("Go", **fields)
    assert (run["error"], run["last_output"]) == (None, "Done.")
    return run, model.requests[-1].tool_results[-len(calls) :]


async def upload(user, name, content):
    return ok(await user.api.post("/files", params={"name": name}, content=content))["id"]


async def download(user, file):
    response = await user.api.get(f"/files/{file['file']}")
    assert response.is_success
    return response.content
