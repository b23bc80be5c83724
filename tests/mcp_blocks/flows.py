from tests.support.flows import one_step

SECRET = "mcp/secret+7f3a9c"


def step(tool, arguments=None, **settings):
    call = {"connection": "remote", "tool": tool, "arguments": arguments or {}}
    return one_step(type="mcp_call", **call | settings)


def mcp_tool(**settings):
    return {"type": "mcp_tool", "connection": "remote", "approval": "never"} | settings


def agent(**tools):
    uses = {"model": "mini", "tools": list(tools)}
    return {
        "start": {"type": "manual", "next": "helper"},
        "helper": {"type": "agent", "instructions": "Help.", "uses": uses},
        "mini": {"type": "chat_model", "connection": "openai", "model": "gpt-5.4-mini"},
        **tools,
    }


def served(tools, **settings):
    door = {"type": "mcp_server", "path": "desk", "uses": {"tools": list(tools)}}
    return {"door": door | settings, **tools}


def address(user):
    return f"{user.hooks_url}/mcp/{user.org}/desk"


async def outcome(user, nodes):
    await user.publish(nodes)
    return await user.run("Go")


def awaits(run):
    return [(each["kind"], each["tool"]) for each in run["awaiting"]]
