import asyncio
from functools import partial

import pytest

from tests.model_gateway.test_budgets import limit
from tests.support.documents import names, search, searcher, upload
from tests.support.provider import Fail, Raw
from tests.support.provider.embeddings import MODEL, by_words, tokens
from tests.support.user import ok

MANY = "".join(f"# Part {n}\nNote {n}.\n" for n in range(200)).encode()


async def with_embeddings(user, model, wire="responses", name=MODEL, **node):
    await user.connect_model(model, wire, "vectors")
    await user.publish(searcher(embeddings={"connection": "vectors", "model": name}, **node))
    await upload(user, "a.txt", b"Bread recipes")
    await upload(user, "b.md", b"# Tyres\nautomobile servicing\n# Kitchen\nSoup")


def passages_embedded(model):
    return sorted(text for texts in model.embedded for text in texts if text.startswith("# Part"))


@pytest.mark.parametrize("wire", ["responses", "chat_completions", "gemini", "ollama"])
async def test_a_passage_is_found_by_meaning_and_embedded_once(librarian, model, wire):
    model.embed = partial(by_words, same={"car": "automobile"})
    await with_embeddings(librarian, model, wire)
    result, first = await search(librarian, "car")
    assert (result["passages"][0]["place"], "notices" in result) == (
        "section “Tyres”, lines 1-2",
        False,
    )
    paid = sum(map(tokens, model.embedded[1:]))
    model.embedded.clear()
    _, second = await search(librarian, "car")
    assert (model.embedded, model.rejections) == ([["car"]], [])
    assert first["usage"]["input_tokens"] - second["usage"]["input_tokens"] == paid > 0


async def test_an_exact_match_survives_embeddings_that_miss_it(librarian, model):
    model.embed = lambda texts: [[0, 1] if "Note 150." in text else [1, 0] for text in texts]
    await with_embeddings(librarian, model)
    await upload(librarian, "many.md", MANY)
    result, _ = await search(librarian, "note 150")
    assert "# Part 150\nNote 150." in [each["text"] for each in result["passages"]]


async def test_embeddings_are_priced(librarian, model):
    await with_embeddings(librarian, model)
    for connection, name, rate in (("openai", "small-1", 0), ("vectors", MODEL, 2)):
        route = f"/connections/{connection}/prices/{name}"
        ok(await librarian.api.put(route, json={"input": rate, "output": 0}))
    _, run = await search(librarian, "soup")
    assert run["usage"]["cost"] == pytest.approx(sum(map(tokens, model.embedded)) * 2e-6)


async def test_a_budget_stops_the_embedding(librarian, model):
    await with_embeddings(librarian, model)
    await upload(librarian, "many.md", MANY * 5)
    await limit(librarian, "run", tokens=500)
    run = await librarian.run("note")
    assert run["error"]["code"] == "budget_exceeded"
    assert 0 < len(passages_embedded(model)) < 1000


async def test_searches_at_once_share_the_embedding(librarian, model):
    async def slowly(texts):
        await asyncio.sleep(0.1)
        return by_words(texts)

    model.embed = slowly
    await with_embeddings(librarian, model)
    await upload(librarian, "many.md", MANY)
    for result, _ in await asyncio.gather(*(search(librarian, "note 150") for _ in range(4))):
        assert ("notices" in result, result["passages"][0]["text"]) == (
            False,
            "# Part 150\nNote 150.",
        )
    assert len(passages_embedded(model)) == 200


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (Fail(500), "the provider failed"),
        (Raw(b"<html>"), "not in the expected format"),
        ([["a", "b"]], "not one embedding for each text"),
        ([[1.0] * 5000], "4,096 dimensions"),
    ],
    ids=["down", "page", "words", "long"],
)
async def test_keywords_still_answer_when_the_provider_does_not(librarian, model, answer, reason):
    model.embed = lambda _: answer
    await with_embeddings(librarian, model)
    result, _ = await search(librarian, "bread")
    assert names(result) == ["a.txt"]
    assert result["notices"][0].startswith("Passages searched by keywords only: 3. ")
    assert reason in result["notices"][0]


async def test_a_later_search_embeds_only_what_is_left(librarian, model):
    refused = []

    def one_part_fails(texts):
        if "# Part 199\nNote 199." in texts:
            refused.extend(texts)
            return Fail(400)
        return by_words(texts)

    model.embed = one_part_fails
    await with_embeddings(librarian, model)
    await upload(librarian, "many.md", MANY)
    assert "keywords only" in (await search(librarian, "note"))[0]["notices"][0]
    model.embed = by_words
    assert "notices" not in (await search(librarian, "note"))[0]
    assert len(passages_embedded(model)) == 200 + len(refused)


async def test_a_silent_provider_does_not_use_up_the_timeout(librarian, model):
    model.embed = lambda _: asyncio.Future()
    await with_embeddings(librarian, model, timeout=5)
    result, _ = await search(librarian, "bread")
    assert names(result) == ["a.txt"]
    assert "keywords only" in result["notices"][0]


async def test_a_slow_server_gets_one_request_at_a_time(librarian, model):
    turn, waited = asyncio.Lock(), []

    async def in_turn(texts):
        waited.append(turn.locked())
        async with turn:
            await asyncio.sleep(5.1 if len(waited) == 2 else 0.1)
        return by_words(texts)

    model.embed = in_turn
    await with_embeddings(librarian, model)
    await upload(librarian, "many.md", MANY)
    assert "notices" not in (await search(librarian, "note"))[0]
    assert waited == [False] * 7


async def test_vectors_of_another_size_are_made_anew(librarian, model):
    await with_embeddings(librarian, model)
    await search(librarian, "bread")
    model.embed = partial(by_words, dimensions=4096)
    await upload(librarian, "many.md", MANY)
    result, _ = await search(librarian, "bread")
    assert (names(result)[0], "notices" in result) == ("a.txt", False)


async def test_a_wrong_model_is_named(librarian, model):
    await with_embeddings(librarian, model, name="nope")
    assert "Model 'nope'" in (await search(librarian, "bread"))[0]["notices"][0]


async def test_a_provider_without_embeddings_is_refused_at_publishing(librarian, model):
    await librarian.connect_model(model, "anthropic", "claude")
    nodes = searcher(embeddings={"connection": "claude", "model": MODEL})
    [error] = ok(await librarian.save(nodes))["errors"]
    assert (error["node"], error["setting"]) == ("search", "embeddings.connection")
