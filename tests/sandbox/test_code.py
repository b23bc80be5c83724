"""`code`, and `function_tool` with code."""

import pytest

from tests.sandbox.agents import download, turn
from tests.support.chats import chat
from tests.support.flows import one_step
from tests.support.provider import Call
from tests.support.user import ok

TYPES = """
import datetime, decimal
import pandas as pd

def main(input):
    table = pd.DataFrame(input)
    return {
        "rows": table, "sum": table.a.sum(), "day": datetime.date(2027, 1, 2),
        "price": decimal.Decimal("1.5"),
    }
"""


async def test_the_input_is_data_and_the_code_takes_no_placeholder(author):
    code = 'def main(input):\n    print("noise")\n    return {"said": f"{input}"}'
    published = await author.publish(one_step(type="code", code=code, input="{input.text}"))
    assert published["warnings"] == []
    text = '"); import os # {state.x} é\n'
    assert (await author.run({"text": text}))["last_output_parsed"] == {"said": text}


async def test_usual_types_become_json(author):
    await author.publish(one_step(type="code", code=TYPES))
    assert (await author.run([{"a": 1, "b": 2.5}, {"a": 2}]))["last_output_parsed"] == {
        "rows": [{"a": 1, "b": 2.5}, {"a": 2, "b": None}],
        "sum": 3,
        "day": "2027-01-02",
        "price": 1.5,
    }


async def test_a_step_that_returns_nothing_gives_what_it_printed_and_wrote(author):
    code = "def main(input):\n    print('made')\n    open('out.csv', 'w').write(input)"
    await author.publish(one_step(type="code", code=code))
    run = await author.run("a,b")
    [file] = run["files"]
    assert (run["last_output"], file["content_type"]) == ("made", "text/csv")
    assert await download(author, file) == b"a,b"


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("return input['b']", "line 2, in main\n    return input['b']"),
        ("return object()", "main returned a object, which is not JSON"),
        ("exit(3)", "status 3"),
        ("import os; os.abort()", "status 134"),
    ],
)
async def test_a_fault_in_the_code_fails_the_step(author, line, shown):
    await author.publish(one_step(type="code", code=f"def main(input):\n    {line}"))
    error = (await author.run({"a": 1}))["error"]
    assert error["code"] == "code_failed"
    assert shown in error["message"]


@pytest.mark.parametrize(
    ("code", "finding"),
    [("def main(:", "line 1 of the code is not Python"), ("x = 1", "def main(input):")],
)
async def test_code_that_cannot_run_is_found_before_publishing(author, code, finding):
    [error] = ok(await author.save(one_step(type="code", code=code)))["errors"]
    assert (error["setting"], finding in error["message"]) == ("code", True)


async def test_code_serves_as_a_tool_in_both_ways(author, model):
    tool = {
        "description": "Doubles.",
        "approval": "never",
        "parameters": {"properties": {"n": {"type": "number"}}, "required": ["n"]},
    }
    code = "def main(args): return 2 / args['n']"
    block = {"type": "code", "code": code, "input": {"n": "{args.n}"}}
    await author.publish(
        chat(uses={"model": "mini", "tools": ["own", "wrapped"]})
        | {
            "own": {"type": "function_tool", "code": code, **tool},
            "wrapped": {"type": "tool", "effect": "read", "block": block, **tool},
        }
    )
    calls = Call("own", {"n": 4}), Call("wrapped", {"n": 8}), Call("own", {"n": 0})
    _, told = await turn(author, model, *calls)
    assert told[:2] == ["0.5", "0.25"]
    assert told[2].endswith("ZeroDivisionError: division by zero")
