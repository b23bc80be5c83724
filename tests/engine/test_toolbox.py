import re

from hypothesis import given
from hypothesis import strategies as st

from sabar.engine.agent.toolbox import is_named_after, tool_name

words = st.text("ab_-1é搜 .", max_size=5) | st.text("a_", min_size=28, max_size=100)
offers = st.tuples(words.filter(bool), words)


def test_a_plain_name_stays_as_it_is():
    assert (tool_name("lookup"), tool_name("gh", "create_issue")) == ("lookup", "gh__create_issue")
    assert tool_name("Créer un ticket").startswith("Creer_un_ticket_")


@given(st.lists(offers, unique=True))
def test_names_are_portable_distinct_and_lead_back_to_their_node(offered):
    names = {tool_name(node, within): node for node, within in offered}
    assert len(names) == len(offered)
    for name, node in names.items():
        assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name)
        assert {each for each in names.values() if is_named_after(name, each)} == {node}
