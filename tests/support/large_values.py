"""Workflows that repeat a large value, or grow one."""

from tests.engine.simulation import set_state, start

LINE = "A line of sixty-four characters, added to the state each time.\n"


def looping(iterations, first, body):
    """A `while` over the nodes of `body`, which begins at `add` and links back to `again`."""
    return {
        "start": start("empty"),
        "empty": set_state({"all": first}, next="again"),
        "again": {
            "type": "while",
            "condition": f"{{item.iteration}} < {iterations}",
            "max_iterations": iterations,
            "next": {"loop": "add", "done": "result"},
        },
        **body,
        "result": {"type": "transform", "value": "{state.all}"},
    }


def appending_lines(iterations, line=LINE):
    add = set_state({"all": "{state.all}{item.iteration} " + line}, next="again")
    return looping(iterations, "Log:", {"add": add})


def appending_items(iterations):
    expression = (
        "{state.all} + ['An item that is added to the list, number ' + string({item.iteration})]"
    )
    body = {
        "add": {"type": "transform", "expression": expression, "next": "keep"},
        "keep": set_state({"all": "{last_output_parsed}"}, next="again"),
    }
    return looping(iterations, [], body)


def chain(node, length=20):
    """`node` makes each step's settings from its number."""
    steps = {f"s{n}": node(n) | {"next": f"s{n + 1}"} for n in range(length)}
    del steps[f"s{length - 1}"]["next"]
    return {"start": start("s0"), **steps}


CHILD = {"start": start("back"), "back": {"type": "transform", "value": "{input}"}}
STEPS = {
    "passed on": lambda n: {"type": "transform", "value": "{input}"},
    "in the state": lambda n: set_state({f"copy{n}": "{input}"}),
    "in a map": lambda n: {"type": "transform", "value": {"step": n, "body": "{input}"}},
    "in a text": lambda n: {"type": "transform", "value": f"Step {n} got {{input}}, whole."},
    "posted": lambda n: {
        "type": "http",
        "connection": "shop",
        "method": "POST",
        "url": "/echo",
        "body": {"body": "{input}"},
    },
    "to children": lambda n: {"type": "call_workflow", "workflow": "child"},
}
