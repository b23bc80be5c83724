import html
import re
from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sabar.sdk import Markup


class Tags(Markup):
    def escape(self, text):
        return html.escape(text)

    def bold(self, inner):
        return f"<b>{inner}</b>"

    def italic(self, inner):
        return f"<i>{inner}</i>"

    def code_block(self, text, language):
        return f'<pre lang="{language}">{self.escape(text)}</pre>'

    def link(self, inner, url):
        return f'<a href="{self.escape(url)}">{inner}</a>'


@pytest.mark.parametrize(
    ("markdown", "markup"),
    [
        ("# Total\n**3** < *4*", "<b>Total</b>\n\n<b>3</b> &lt; <i>4</i>"),
        ("3. a\n4. b\n   - c", "3. a\n4. b\n    • c"),
        ("> a\n> > b", "> a\n> \n> b"),
        ("<b>typed</b>", "&lt;b&gt;typed&lt;/b&gt;"),
        (
            "![chart](https://example.com/a?b&c)",
            '<a href="https://example.com/a?b&amp;c">chart</a>',
        ),
        ("[app](shop://cart)", "app (shop://cart)"),
        ("[1]: https://example.com", "[1]: https://example.com"),
        ("|a|b|\n|-|-|\n|1|2|\n|3|4|", "<b>a</b> | <b>b</b>\n1 | 2\n3 | 4"),
        ("|a|\n|-|\n|1|2|", '<pre lang="">|a|\n|-|\n|1|2|</pre>'),
        ("```py\n*a*\n```", '<pre lang="py">*a*</pre>'),
        ("**a\nb**", "<b>a</b>\n<b>b</b>"),
    ],
)
def test_markdown_becomes_the_service_s_markup(markdown, markup):
    assert Tags().render(markdown, 1000) == [markup]


def test_a_style_is_closed_and_opened_again_at_a_split():
    assert Tags().render("**one two three**", 15) == ["<b>one two</b>", "<b>three</b>"]


def test_a_split_prefers_the_end_of_a_paragraph():
    assert Markup().render("one two three\n\nfour five", 20) == ["one two three", "four five"]


@pytest.mark.parametrize("nesting", ["> " * 200, "- " * 200, "*a " * 2000])
def test_deep_nesting_loses_no_text(nesting):
    assert "word" in "".join(Markup().render(f"{nesting}word{' a*' * 2000}", 100_000))


def test_plain_text_is_not_read_as_markdown():
    assert Tags().plain("*a* <b>", 100) == ["*a* &lt;b&gt;"]
    assert Tags().plain("", 100) == Tags().render(" \n", 100) == []


MARKS = ["**", "*", "_", "`", "\n", "\n\n", "\n- ", "\n> ", "\n# ", " ", "<", "&", "|", "\n|-|\n"]
WORDS = ["é", "éé é", "[é](https://example.com)", "é" * 90]


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(MARKS + WORDS), max_size=40).map("".join), st.integers(80, 200))
def test_every_part_fits_and_is_well_formed_and_no_word_is_lost(markdown, limit):
    parts = Tags().render(markdown, limit)

    assert all(len(part) <= limit for part in parts)
    shown = "".join("".join(fromstring(f"<p>{part}</p>").itertext()) for part in parts)
    assert re.findall("é", shown) == re.findall("é", markdown)
