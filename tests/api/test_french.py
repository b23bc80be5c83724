"""With `Accept-Language: fr`, the server's own words are French, and nothing else changes."""

from tests.support.flows import one_step
from tests.support.user import ok, refusal

FRENCH = {"Accept-Language": "fr-FR,fr;q=0.9,en;q=0.8"}


def plain(text):
    return text.replace("\u00a0", " ").replace("\u2019", "'")


async def test_a_refusal_is_french_only_on_request(user):
    english = await user.api.get("/runs/none")
    french = await user.api.get("/runs/none", headers=FRENCH)
    assert refusal(french) == refusal(english) == (404, "not_found")
    assert english.json()["detail"] == "There is no run 'none'"
    assert plain(french.json()["detail"]) == "Il n'y a pas d'exécution « none »"
    assert (english.json()["title"], french.json()["title"]) == ("Not Found", "Introuvable")
    for response, language in ((english, "en"), (french, "fr")):
        assert response.headers["content-language"] == language
        assert "Accept-Language" in response.headers["vary"]

    invalid = await user.api.get("/runs?limit=0", headers=FRENCH)
    assert plain(invalid.json()["detail"]) == "query.limit : La valeur doit valoir au moins 1"
    slip = await user.api.put("/workflows/flow", content="a: b: c", headers=FRENCH)
    [finding] = slip.json()["errors"]
    assert plain(finding["message"]).startswith("YAML non valide : un deux-points ne peut pas")


async def test_a_stored_failure_is_read_in_each_reader_s_language(user):
    await user.publish(one_step(type="transform", value="{input.name}"))
    user.api.headers.update(FRENCH)
    run = await user.run({"message": "There is no run 'x'"})
    error = run["error"]
    assert error["code"] == "missing_value"
    assert plain(error["message"]).startswith("{input.name} n'a pas de valeur. Une valeur par")
    steps = await user.steps(run["id"])
    assert steps["step"]["error"]["message"] == error["message"]
    assert "There is no run 'x'" in str(steps)
    assert (await user.runs())[0]["error"] == error
    assert [data async for _, _, data in user.events(run["id"])][-1]["error"] == error

    del user.api.headers["Accept-Language"]
    assert "has no value" in (await user.get(run["id"]))["error"]["message"]


async def test_an_author_s_own_failure_is_not_translated(user):
    said = "Field required (SABAR_STOCK)"
    user.api.headers.update(FRENCH | {"Sabar-Hints": "off"})
    for code in ("failed", "no_stock"):
        await user.publish(one_step(type="fail", message=said, code=code))
        run = await user.run()
        assert run["error"]["message"] == said
        assert (await user.steps(run["id"]))["step"]["error"]["message"] == said
        assert (await user.runs())[0]["error"]["message"] == said


async def test_help_examples_and_notes_are_french(user):
    memory = ok(await user.api.get("/blocks/memory", headers=FRENCH))
    assert memory["description"].startswith("Mémoire de conversation")
    window = memory["schema"]["properties"]["window"]
    assert window["title"] == "Fenêtre"
    assert window["description"].startswith("Les derniers échanges")
    assert ok(await user.api.get("/blocks/memory"))["description"].startswith("Keeps an agent's")

    english = ok(await user.api.get("/examples"))["items"]
    french = ok(await user.api.get("/examples", headers=FRENCH))["items"]
    for one, other in zip(english, french, strict=True):
        assert one["source"] == other["source"]
        assert one["description"] != other["description"]

    content = b"name,,city\nAwa,1,Dakar\nIba,2,Thies\n"
    imported = ok(await user.api.post("/tables/people/import", content=content, headers=FRENCH))
    assert imported["notes"][0].startswith("Une colonne sans nom a été nommée")
