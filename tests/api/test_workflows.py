import asyncio

from tests.support.flows import one_step
from tests.support.user import ok, refusal, workflow
from tests.support.waiting import until
from tests.trigger.hooks import echo


def says(word, **hook):
    return echo(**hook) | {"keep": {"type": "set_state", "values": {"word": word}}}


async def served(user, path="in"):
    run = await user.get(ok(await user.hook(path))["run_id"])
    return run["version"], run["state"]["word"]


async def versions(user, name="flow"):
    items = ok(await user.api.get(f"/workflows/{name}/versions"))["items"]
    return [item["version"] for item in items]


async def test_a_draft_is_served_only_once_published(user):
    ok(await user.save(says("one")))
    assert refusal(await user.hook()) == (404, "not_found")
    assert refusal(await user.api.post("/workflows/flow/runs")) == (409, "not_published")
    assert (await user.publish(says("one")))["urls"] == [f"/hooks/{user.org}/in"]
    ok(await user.save(says("two")))
    assert await served(user) == (1, "one")
    tried = await user.run(draft=True)
    assert (tried["version"], tried["state"]) == (None, {"word": "two"})
    for _ in range(2):
        await user.publish(says("two"))
    assert (await served(user), await versions(user)) == ((2, "two"), [2, 1])
    assert '"one"' in ok(await user.api.get("/workflows/flow/versions/1"))["source"]


async def test_an_invalid_draft_is_kept_as_written_and_replaces_nothing(user):
    await user.publish(says("one"))
    text = "format: 1\nname: flow\nnodes:\n  start:  # à revoir\n    type: manual\n    next: gone\n"
    ok(await user.api.put("/workflows/flow", content=text))
    assert ok(await user.api.get("/workflows/flow"))["source"] == text
    response = await user.api.post("/workflows/flow/publish")
    assert refusal(response) == (422, "invalid_workflow")
    [error] = response.json()["errors"]
    assert (error["node"], error["setting"], error["line"]) == ("start", "next", 6)
    assert await served(user) == (1, "one")
    response = await user.api.put("/workflows/other", content=text)
    assert refusal(response) == (422, "invalid_workflow")


async def test_a_change_of_comments_alone_makes_a_version(user):
    await user.publish(says("one"))
    text = "# Says a word.\n" + ok(await user.api.get("/workflows/flow"))["source"]
    for changed in (True, False):
        assert ok(await user.api.put("/workflows/flow", content=text))["changed"] is changed
        assert ok(await user.api.post("/workflows/flow/publish"))["changed"] is False
    assert (await served(user), await versions(user)) == ((2, "one"), [2, 1])
    assert ok(await user.api.get("/workflows/flow/versions/2"))["source"] == text


async def test_a_path_has_one_owner_until_it_is_given_up(user):
    await user.publish(says("first"), "first")
    ok(await user.save(says("second"), "second"))
    response = await user.api.post("/workflows/second/publish")
    assert refusal(response) == (422, "invalid_workflow")
    assert "'first' already answers" in response.json()["detail"]
    assert (await served(user), await versions(user, "second")) == ((1, "first"), [])
    await user.publish(says("first", path="moved"), "first")
    ok(await user.api.post("/workflows/second/publish"))
    assert await served(user) == (1, "second")
    ok(await user.api.delete("/workflows/second"))
    assert refusal(await user.hook()) == (404, "not_found")


async def test_of_workflows_published_at_once_on_one_path_one_wins(user):
    for name in "abcd":
        ok(await user.save(says(name), name))
    replies = await asyncio.gather(*(user.api.post(f"/workflows/{n}/publish") for n in "abcd"))
    assert sorted(reply.status_code for reply in replies) == [200, 422, 422, 422]


async def test_the_same_file_applied_several_times_at_once_makes_one_version(user):
    saves = await asyncio.gather(*(user.save(says("one")) for _ in range(8)))
    assert sorted(ok(save)["revision"] for save in saves) == list(range(1, 9))
    replies = await asyncio.gather(*(user.api.post("/workflows/flow/publish") for _ in range(8)))
    assert ({ok(reply)["version"] for reply in replies}, await versions(user)) == ({1}, [1])


async def test_going_back_to_an_earlier_file_makes_a_new_version(user):
    for word in ("one", "two", "one"):
        await user.publish(says(word))
    assert await served(user) == (3, "one")


async def test_versions_outlive_their_workflow(user):
    await user.publish(says("one"))
    ok(await user.api.delete("/workflows/flow"))
    await user.publish(says("squatter"), "other")
    ok(await user.save(says("one")))
    assert refusal(await user.api.post("/workflows/flow/publish")) == (422, "invalid_workflow")
    await user.publish(says("two", path="moved"))
    assert (await served(user, "moved"), await versions(user)) == ((2, "two"), [2, 1])


async def test_a_run_keeps_its_version_through_a_publish_and_a_delete(author, shop):
    release = asyncio.Event()
    shop.answer = lambda _: release.wait()
    call = {"call": {"type": "http", "connection": "shop", "url": "/", "next": "keep"}}
    await author.publish(says("one", next="call") | call)
    run_id = (await author.start())["id"]
    await until(lambda: shop.received)
    await author.publish(says("two", next="call") | call)
    ok(await author.api.delete("/workflows/flow"))
    release.set()
    run = await author.ended(run_id)
    assert (run["version"], run["state"]) == (1, {"word": "one"})


async def test_a_run_starts_at_the_named_trigger_with_an_input_that_fits(user):
    schema = {"type": "object", "required": ["id"]}
    start = {"type": "manual", "input_schema": schema, "next": "keep"}
    await user.publish(says("{input.id}") | {"start": start})
    for body, code in (({}, "invalid_request"), ({"trigger": "start"}, "invalid_input")):
        assert refusal(await user.api.post("/workflows/flow/runs", json=body)) == (422, code)
    assert (await user.run({"id": 7}, trigger="start"))["state"] == {"word": 7}


async def test_a_list_is_read_whole_page_by_page(user):
    await user.publish(one_step(type="set_state", values={"a": 1}))
    started = [(await user.start())["id"] for _ in range(5)]
    listed, cursor = [], ""
    while cursor is not None:
        page = ok(await user.api.get("/runs", params={"limit": 2, "cursor": cursor}))
        listed, cursor = listed + [run["id"] for run in page["items"]], page["next"]
    assert listed == started[::-1]


async def test_a_save_at_a_revision_never_replaces_another_editor_s(user):
    def save(word, revision):
        body = workflow(says(word))
        return user.api.put("/workflows/flow", json=body, params={"revision": revision})

    assert refusal(await save("none yet", 1)) == (409, "conflict")
    for revision in (0, 1):
        answers = await asyncio.gather(*(save(word, revision) for word in "abcd"))
        assert sorted(each.status_code for each in answers) == [200, 409, 409, 409]
    assert refusal(await user.api.post("/workflows/flow/publish?revision=1")) == (409, "conflict")
    assert ok(await user.api.post("/workflows/flow/publish?revision=2"))["changed"] is False
    assert ok(await save("later", 2))["changed"] is True


async def test_an_example_is_saved_as_it_is_and_says_what_it_lacks(user):
    examples = {each["name"]: each for each in ok(await user.api.get("/examples"))["items"]}
    assert all(each["description"].endswith(".") for each in examples.values())
    ok(await user.api.put("/workflows/receipt", content=examples["receipt"]["source"]))
    [error] = ok(await user.api.get("/workflows/receipt?check=true"))["errors"]
    assert error["setting"] == "connection"
    await user.connect("openai", "openai", secret="key")
    assert ok(await user.api.get("/workflows/receipt?check=true"))["errors"] == []
