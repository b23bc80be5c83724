"""A doubtful file, from the terminal to a run."""

FILE = """\
format: 1
name: flow
nodes:
  hook: {type: webhook, path: in, auth: none, respond: result, next: gate}
  gate:
    type: if
    condition: "{input.count ?? event.query.count} == 2"
    next: {else: say}
  say:
    type: transform
    value: Your order #42 is ready
"""


async def test_a_doubtful_file_is_published_with_its_warning_and_runs(sabar, user, tmp_path):
    (tmp_path / "flow.yaml").write_text(FILE)
    for command in ("validate", "apply"):
        [warning] = (await sabar(command, "flow.yaml")).err.splitlines()
        assert warning.startswith("flow.yaml: warning: line 11, node 'say', setting 'value'")
        assert '"Your order #42 is ready"' in warning
    assert (await user.hook(params={"count": "3"})).json()["last_output"] == "Your order"
    assert "text is compared with an int" in (await user.hook(data={"count": "2"})).text
