"""Drawing images, and showing a tool's images to the model."""

import pytest

from tests.support.flows import agent_with
from tests.support.provider import WIRES, Call, Draw, Fail, Raw, Say, Think, in_order
from tests.support.user import ok

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 8000
JPEG = b"\xff\xd8\xff\xe0" + bytes(50)
ASK = Call("draw", {"prompt": "A sabar"})
UNSEEN = "[Images of this result that you cannot be shown: 1]"


def draw(**settings):
    return {"type": "image_generation", **settings}


async def downloads(user, run):
    files = run["outputs"]["helper"].get("files", ())
    return [(f["content_type"], (await user.api.get(f"/files/{f['file']}")).content) for f in files]


async def with_images_api(user, model, wire, provider="responses"):
    await user.connect_model(model, wire)
    await user.connect_model(model, provider, name="images")
    await user.publish(agent_with(draw=draw(connection="images", model="painter-2")))


async def test_openai_draws_within_the_call_and_the_image_is_a_file(author, model):
    model.script = in_order([Think("Hm"), Draw(PNG)])
    await author.publish(agent_with(draw=draw(size="1536x1024", quality="low")))
    run = await author.run("Draw a sabar")
    assert await downloads(author, run) == [("image/png", PNG)]
    assert run["last_output"] == f"[Image: {run['outputs']['helper']['files'][0]['name']}]"
    sent = {"type": "image_generation", "size": "1536x1024", "quality": "low"}
    assert model.requests[0].hosted == {"image_generation": sent}
    assert len((await author.api.get(f"/runs/{run['id']}/steps")).content) < 10_000


async def test_a_pass_goes_on_after_an_image_that_the_provider_did_not_store(author, model):
    model.script = in_order([Think("Hm"), Draw(JPEG, "A red drum"), Call("nothing")], Say("Done"))
    await author.publish(agent_with(draw=draw(max_calls=1)))
    run = await author.run("Draw")
    assert (run["last_output"], await downloads(author, run)) == ("Done", [("image/jpeg", JPEG)])
    last = model.requests[-1]
    assert (last.hosted, "A red drum" in last.history[1][1]) == ({}, True)


async def test_beside_another_hosted_tool_a_cap_is_held_by_separate_calls(author, model):
    model.script = in_order(ASK, Draw(None), ASK, Draw(JPEG), ASK, Say("Done"))
    await author.publish(agent_with(draw=draw(max_calls=2), web={"type": "web_search"}))
    run = await author.run("Draw")
    assert await downloads(author, run) == [("image/jpeg", JPEG)]
    assert (model.requests[1].user, model.requests[1].body["max_tool_calls"]) == ("A sabar", 1)
    blocked, drawn, capped = model.requests[-1].tool_results
    assert "Rejected by the safety system" in blocked
    assert (drawn.startswith("[File for the user"), "max_calls" in capped) == (True, True)


@pytest.mark.parametrize("wire", WIRES)
async def test_any_model_draws_by_the_images_api_and_sees_the_result(user, model, wire):
    model.models = {"small-1": {"tools": True, "images": True}}
    model.script = in_order([Think("Hm"), ASK, ASK], Draw(PNG), Draw(JPEG), Say("Here"))
    await with_images_api(user, model, wire)
    run = await user.run("Draw two")
    assert await downloads(user, run) == [("image/png", PNG), ("image/jpeg", JPEG)]
    assert model.requests[1].body == {"model": "painter-2", "prompt": "A sabar"}
    assert ([data for _, data in model.requests[-1].images], model.rejections) == ([PNG, JPEG], [])
    assert run["usage"]["output_tokens"] > 2 * 272


@pytest.mark.parametrize(
    ("refusal", "learnt"),
    [
        (Fail(400, message="This model does not support images."), True),
        (Fail(500, message="image input is not supported - hint: provide the mmproj"), True),
        (Fail(400, message="The request could not be processed"), False),
    ],
)
async def test_a_model_that_refuses_a_tools_image_gets_the_text(user, model, refusal, learnt):
    def script(seen):
        if seen.wire == "images":
            return Draw(JPEG)
        return refusal if seen.images else Say(seen.tool_results[0]) if seen.tool_results else ASK

    model.script = script
    await with_images_api(user, model, "chat_completions")
    for _ in range(2):
        assert (await user.run("Draw"))["last_output"].endswith(UNSEEN)
    assert sum(bool(seen.images) for seen in model.requests) == (1 if learnt else 2)
    [listed] = ok(await user.api.get("/connections/openai/models"))["items"]
    assert (listed["capabilities"]["images"] == "unsupported") == learnt


async def test_drawing_counts_towards_a_budget(user, model):
    model.script = in_order([ASK, ASK], Draw(JPEG))
    await with_images_api(user, model, "responses")
    ok(await user.api.put("/budgets", json={"period": "day", "tokens": 282}))
    assert (await user.run("Draw"))["error"]["code"] == "budget_exceeded"
    assert [seen.wire for seen in model.requests] == ["responses", "images"]


async def test_an_ollama_model_without_sight_is_told_so(user, model):
    model.models = {"small-1": {"tools": True, "images": False}}
    model.script = in_order(ASK, Draw(JPEG), Say("Here"))
    await with_images_api(user, model, "ollama")
    await user.run("Draw")
    last = model.requests[-1]
    assert (last.images, last.tool_results[0].endswith(UNSEEN)) == ([], True)


async def test_only_the_latest_ten_images_are_shown(user, model):
    drawn = [JPEG + bytes([number]) for number in range(11)]
    model.script = in_order([ASK] * 11, *map(Draw, drawn), Say("Here"))
    await with_images_api(user, model, "responses")
    await user.run("Draw")
    last = model.requests[-1]
    assert [data for _, data in last.images] == drawn[1:]
    assert [text.endswith(UNSEEN) for text in last.tool_results] == [True] + [False] * 10


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (Fail(400, message="Blocked by moderation"), "Blocked by moderation"),
        (Raw('{"data": [{"url": "https://example.org/a.png"}]}'), "no PNG, JPEG or WebP"),
        (Draw(b"<svg onload=x>"), "no PNG, JPEG or WebP"),
        (Raw("<html>"), "provider_bad_reply"),
    ],
)
async def test_a_compatible_servers_failure_goes_to_the_model(user, model, answer, told):
    model.script = in_order(ASK, answer, Say("Sorry"))
    await with_images_api(user, model, "anthropic", provider="chat_completions")
    run = await user.run("Draw")
    assert (run["last_output"], await downloads(user, run)) == ("Sorry", [])
    assert told in model.requests[-1].tool_results[0]
    assert model.rejections == ["Unknown parameter: 'response_format'."]
