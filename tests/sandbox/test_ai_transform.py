import json

import pytest

from tests.cli.terminal import Terminal
from tests.support.flows import one_step
from tests.support.provider import Fail, Say, in_order
from tests.support.user import ok, refusal, workflow

CODE = 'def main(input):\n    return {"total": sum(line["price"] for line in input)}\n'
WANTED = {"prompt": "Add up.", "sample": [{"price": 2}], "connection": "openai", "model": "m"}
FILE = """\
# Totals.
format: 1
name: flow
nodes:
  start: {type: manual, next: [total]}
  total:
    type: ai_transform
    prompt: "Add up the prices."  # Tax included.
    sample:
      - {price: 2}
"""
OPTIONS = ("--connection", "openai", "--model", "m")


def fenced(code):
    return Say(f"Here it is:\n```python\n{code}```\nDone.")


async def test_code_is_mended_until_it_runs_and_then_runs_call_no_model(author, model):
    model.script = in_order(Say("Sorry?"), fenced(CODE.replace("price", "cost")), fenced(CODE))
    written = ok(await author.api.post("/transforms", json=WANTED))
    assert (written["code"], written["output"]["parsed"]) == (CODE, {"total": 2})
    assert (written["tries"], written["usage"]["output_tokens"] > 0) == (3, True)
    assert '[{"price":2}]' in model.requests[0].user
    assert "KeyError: 'cost'" in model.requests[2].user

    stored = {key: written[key] for key in ("code", "written_for")}
    await author.publish(one_step(type="ai_transform", prompt="Add\n up.", **stored))
    run = await author.run([{"price": 3}, {"price": 4}])
    assert (run["last_output_parsed"], len(model.requests)) == ({"total": 7}, 3)
    assert run["usage"]["input_tokens"] == 0


@pytest.mark.parametrize(
    ("answer", "changes", "refused"),
    [
        (fenced("def main(input): 1 / 0\n"), {}, (422, "code_failed")),
        (Fail(404), {}, (404, "model_not_found")),
        (None, {"connection": "absent"}, (404, "not_found")),
        (None, {"sample": "x" * 60_000}, (413, "too_large")),
    ],
)
async def test_a_failure_gives_no_code(author, model, answer, changes, refused):
    model.script = lambda _: answer
    assert refusal(await author.api.post("/transforms", json=WANTED | changes)) == refused


async def test_the_command_writes_the_file_and_a_new_prompt_makes_it_stale(author, model, tmp_path):
    sabar = Terminal(tmp_path, SABAR_URL=author.url, SABAR_API_KEY=author.key)
    file = tmp_path / "flow.yaml"
    file.write_text(FILE)
    assert "no `code` yet" in (await sabar("validate", file, status=1)).err
    model.script = in_order(fenced(CODE))
    assert '{"total":2}' in (await sabar("transform", file, "total", *OPTIONS)).out
    assert file.read_text().startswith(FILE + "    code: |\n      def main(input):\n")
    await sabar("apply", file)
    assert (await author.run([{"price": 5}]))["last_output_parsed"] == {"total": 5}

    file.write_text(file.read_text().replace("Add up", "Average"))
    assert "the code is stale" in (await sabar("apply", file, status=1)).err


async def test_the_command_keeps_json_as_json_and_takes_a_sample_file(author, model, tmp_path):
    sabar = Terminal(tmp_path, SABAR_URL=author.url, SABAR_API_KEY=author.key)
    file = tmp_path / "flow.json"
    file.write_text(json.dumps(workflow(one_step(type="ai_transform", prompt="Add up."))))
    (tmp_path / "sample.json").write_text('[{"price": 9}]', encoding="utf-8-sig")
    assert "--sample" in (await sabar("transform", file, "step", *OPTIONS, status=1)).err
    model.script = in_order(Say(CODE))
    result = await sabar("transform", file, "step", *OPTIONS, "--sample", "sample.json", "--json")
    assert result.json["output"]["parsed"] == {"total": 9}
    assert json.loads(file.read_text())["nodes"]["step"]["code"] == CODE
