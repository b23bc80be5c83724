"""Commands with placeholders, as real shells read them."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sabar.blocks.shell_words import bound
from sabar.contracts.failures import SabarError

SYNTAX = "a b; touch made | $(touch made) `touch made` '\" \\ * ~ $HOME !x\n#"
# Each prints what is on the right, with the value at the @.
CASES = [
    ("printf '<%s>' @", "<@>"),
    ("printf '<%s>' '@'", "<@>"),
    ('printf "<%s>" "@"', "<@>"),
    ("printf '<%s>' --name=@.txt @@", "<--name=@.txt><@@>"),
    ("""printf '<%s>' "it's @" 'say "@"'""", """<it's @><say "@">"""),
    ("printf '<%s>' \\'@ \"\\\"@\" 'a\\'@", "<'@><\"@><a\\@>"),
    ("""printf '<%s>' "$(printf '%s.' '@' "@" @)" @""", "<@.@.@.><@>"),
    ('printf "<%s>" "`printf %s. @`"', "<@.>"),
    ("# don't @\nprintf '<%s>' a#'@'", "<a#@>"),
    ("printf '<%s>' \"$@\" $@ \\$@ \\@ '$@'", "<$@><$@><$@><\\@><$@>"),
    ("x=ab; printf '<%s>' $x@ ${#x} $((1 << (2))) @", "<ab@><2><4><@>"),
    ("""sh -c 'printf "<%s>" "$1"' sh @""", "<@>"),
]


def output(template, value, shell="sh", cwd=None):
    texts = template.split("@")
    command = bound(texts, [value] * (len(texts) - 1))
    return subprocess.check_output([shell, "-c", command], cwd=cwd).decode()


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(("template", "printed"), CASES)
def test_a_value_stays_within_its_argument(template, printed, shell, tmp_path):
    for value in (SYNTAX, ""):
        assert output(template, value, shell, tmp_path) == printed.replace("@", value)
    assert list(tmp_path.iterdir()) == []


@settings(max_examples=100, deadline=None)
@given(st.sampled_from(CASES), st.text("'\"\\$`(){}!#*?[] \n\t=é搜"))
def test_any_value_arrives_unchanged(case, value):
    assert output(case[0], value) == case[1].replace("@", value)


def test_an_author_can_ask_for_a_value_to_be_run():
    assert output("sh -c @", "echo a; echo b") == output("sh -c '@'", "echo a; echo b") == "a\nb\n"


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("@", "one argument"),
        ('echo "$((@ + 1))"', "arithmetic"),
        ("((x = (1) + @))", "arithmetic"),
        ("echo ${x:@}", "inside"),
        ("cat <<END\n@\nEND", "stdin"),
        ("sudo bash -lc 'ls @'", "second shell"),
        ('su deploy -c "@ --help"', "second shell"),
        ('eval "ls @"', "second shell"),
    ],
)
def test_a_place_where_a_value_would_not_stay_data_is_refused(template, reason):
    with pytest.raises(SabarError, match=reason):
        bound(template.split("@"), ["x"])
