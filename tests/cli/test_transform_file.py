"""What `sabar transform` leaves of the rest of a file."""

from sabar.cli.authoring.transform import _with_code
from sabar.contracts.limits import Limits
from sabar.engine.definition import source

FILE = """\
nodes:
  1:
    type: ai_transform
    sample: &sample [0612345678, +221770000001, 2.10, -007, 2026-01-02 03:04:05.120, true, ~, "7"]
    base: &base {a: 1, b: null}
    merged:
      <<: *base
    again: *sample
    empty:
    prompt: Order #42 is ready
    input: {input.a ?? "é"} # bare
"""


def test_writing_the_code_changes_no_other_value_or_spelling():
    saved = _with_code(FILE, "1", {"code": "1\n", "written_for": "a"}, Limits())
    before, after = (source.read(text, Limits()).data["nodes"]["1"] for text in (FILE, saved))
    assert after == before | {"code": "1\n", "written_for": "a"}
    assert saved.splitlines()[:10] == FILE.splitlines()[:10]
    assert "# bare" in saved
