"""The service's screenings over a real MongoDB, as several replicas would make them."""

import asyncio

import pytest

from sabar.contracts.failures import SabarError
from sabar.contracts.guardrails import Checks, Passage, Rule, ScreeningRequest, table_of
from sabar.runtime.storage.masks import Masks
from sabar_guardrail.screening import Screening
from sabar_guardrail.unmasking import restore

RULES = (Rule(mode="mask", checks=Checks(pii=True, secrets=True)),)


@pytest.fixture
def hide(platform):
    async def hide(text, table="run_1", org="acme", source=None):
        screen = ScreeningRequest(
            table=table, rules=RULES, passages=(Passage(text=text, rules=(0,), table=source),)
        )
        screening = Screening(Masks(platform.database), platform.settings, org, screen)
        return (await screening.run()).passages[0].text or text

    return hide


@pytest.fixture
def show(platform):
    async def show(text, table="run_1", org="acme", kinds=("pii", "secret")):
        screen = ScreeningRequest(table=table, restore=kinds, passages=(Passage(text=text),))
        return (await restore(platform.masks, org, screen)).passages[0].text

    return show


async def test_every_spelling_of_a_value_has_one_token(hide):
    text = "A@x.fr a@x.fr b@x.fr, 06 12 34 56 78 ou +33612345678"
    assert await hide(text) == "<EMAIL_1> <EMAIL_1> <EMAIL_2>, <PHONE_1> ou <PHONE_1>"
    assert await hide("b@x.fr") == "<EMAIL_2>"


async def test_replicas_that_race_agree(hide, show):
    texts = [f"u{n % 5}@x.fr all@x.fr" for n in range(30)]
    results = await asyncio.gather(*map(hide, texts))
    assert len({token for result in results for token in result.split()}) == 6
    assert [await show(result) for result in results] == texts


async def test_a_secret_that_its_context_gave_away_is_masked_without_it(hide, show):
    assert await hide('password: Sol"eil-2024'.replace('"', "\\")) == "password: <SECRET_1>"
    assert await hide("You typed Sol\\eil-2024, right?") == "You typed <SECRET_1>, right?"
    assert await show('["<SECRET_1>"]') == '["Sol\\\\eil-2024"]'


async def test_a_token_from_outside_never_gets_a_value(hide, show):
    assert await hide("<EMAIL_1> a@x.fr") == "<EMAIL_1> <EMAIL_2>"
    with pytest.raises(SabarError, match="No value is known for <EMAIL_1>"):
        await show("<EMAIL_1>")


async def test_tokens_of_another_table_are_renamed_all_at_once(hide, show):
    await hide("a@x.fr b@x.fr", "run_0")
    await hide("b@x.fr a@x.fr")
    assert await hide("<EMAIL_1> <EMAIL_2> <EMAIL_9>", source="run_0") == (
        "<EMAIL_2> <EMAIL_1> <EMAIL_3>"
    )


async def test_only_the_listed_kinds_come_back(hide, show):
    hidden = await hide("a@x.fr 06 12 34 56 78")
    assert await show(hidden, kinds=("phone",)) == "<EMAIL_1> 06 12 34 56 78"


async def test_a_table_is_its_organisations_and_is_erased_whole(platform, hide, show):
    table = table_of("run_1", "flow", "c1")
    await hide("a@x.fr", table)
    await hide("b@x.fr", table, org="other")
    await platform.masks.erase("acme", [table_of("run_2", "flow", "c1")])
    assert await platform.database.table("masks").of("acme").count({}) == 0
    assert await show("<EMAIL_1>", table, org="other") == "b@x.fr"


async def test_too_many_values_are_refused_with_the_limit(hide):
    with pytest.raises(SabarError, match="20,000 different values"):
        await hide(" ".join(f"u{n}@x.fr" for n in range(20_001)))
