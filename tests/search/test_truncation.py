import pytest

from sabar_tool_executor.search.parsers.formats import pieces
from sabar_tool_executor.search.parsers.passages import Unreadable

WHOLE = {
    "a.json": b'{"a": ["x]}", "http://b", {"c": "\\"{"}], "d": 1}',
    "comments.json": b'{\n// the [first\n"a": /* { */ [1,],\n}',
    "a.xml": b"<a><b c='d'>Text</b><![CDATA[More]]></a>",
}


@pytest.mark.parametrize(("name", "content"), WHOLE.items())
def test_a_file_is_read_whole_and_refused_wherever_it_is_cut(name, content):
    assert list(pieces(content, name, ""))
    for cut in range(1, len(content)):
        with pytest.raises(Unreadable, match="Its end is missing"):
            list(pieces(content[:cut], name, ""))


def test_several_values_in_a_file_and_brackets_in_prose_are_no_truncation():
    assert list(pieces(b'{"a": 1}\n{"a": 2}\n', "lines.json", ""))
    assert list(pieces(b"[draft {", "notes.txt", ""))
