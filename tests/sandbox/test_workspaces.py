from sabar.contracts.conversations import Turn
from sabar.contracts.messages import CallContext, RunAction
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.hosting.settings import Settings
from tests.sandbox.agents import analyst, download, python, shell, turn, upload
from tests.support.user import User

NOTHING = "[Done. Nothing was printed]"


async def test_files_follow_their_conversation_and_no_other(author, model):
    await author.publish(analyst())
    make = "mkdir empty bin; echo 'echo ran' > bin/go; chmod +x bin/go; touch gone 'é t.txt'"
    first, _ = await turn(author, model, shell(make), shell("rm gone"))
    again = {"conversation": first["conversation"]}
    second, told = await turn(author, model, shell("ls; bin/go"), **again)
    assert told == ["bin\nempty\né t.txt\nran"]
    assert not second.get("files")
    assert (await turn(author, model, shell("ls")))[1] == [NOTHING]


async def test_another_organisation_has_its_own_conversation_of_that_name(
    author, model, deployment
):
    await author.publish(analyst())
    await turn(author, model, shell("touch ours"), conversation="same")
    async with User(author.url, deployment.admin_key) as other:
        await other.connect_model(model)
        await other.publish(analyst())
        assert (await turn(other, model, shell("ls"), conversation="same"))[1] == [NOTHING]


async def test_an_attachment_arrives_once_and_the_newest_has_the_name(author, model):
    await author.publish(analyst())
    files = [await upload(author, "a.csv", b"old"), await upload(author, "../../b.csv", b"b")]
    _, told = await turn(author, model, shell("ls; rm b.csv"), attachments=files, conversation="c")
    assert told == ["a.csv\nb.csv"]
    newer = [await upload(author, "a.csv", b"new")]
    _, told = await turn(author, model, shell("grep . *"), attachments=newer, conversation="c")
    assert told == ["a.1.csv:old\na.csv:new"]


async def test_an_error_is_shown_and_what_came_before_it_is_kept(author, model):
    await author.publish(analyst())
    code = "f = open('a.txt', 'w')\nf.write('half')\nprint('x' * 30_000)\n1 / 0"
    run, [told] = await turn(author, model, python(code))
    assert told.startswith("[Exit status 1]")
    assert "line 4, in <module>\n    1 / 0" in told
    assert await download(author, run["files"][0]) == b"half"


async def test_a_false_image_is_not_sent_to_the_model_and_many_files_are_counted(author, model):
    await author.publish(analyst())
    run, [told] = await turn(author, model, shell("touch .hidden {10..31}.png"))
    assert {file["content_type"] for file in run["files"]} == {"application/octet-stream"}
    assert (len(run["files"]), model.requests[-1].images) == (20, [])
    assert "30.png, 31.png]" in told


async def test_parallel_branches_keep_each_others_files(author):
    def step(body, **more):
        code = f"import os, time\ndef main(_):\n    {body}"
        return {"type": "code", "workspace": True, "code": code, **more}

    write = "time.sleep(0.3); open('{}', 'w').close()"
    await author.publish(
        {
            "start": {"type": "manual", "next": ["a", "b"]},
            "a": step(write.format("a"), next="list"),
            "b": step(write.format("b"), next="list"),
            "list": step("return sorted(os.listdir())"),
        }
    )
    assert (await author.run("go"))["last_output_parsed"] == ["a", "b"]


async def test_other_tools_find_the_workspace_as_it_now_is(author, model, deployment):
    await author.publish(analyst())
    calls = shell("echo 1 > a.txt; touch gone"), shell("echo 2 > a.txt; rm gone")
    first, _ = await turn(author, model, *calls, conversation="c")
    platform = Platform(Settings(nats_url=deployment.nats.url, mongo_url=deployment.mongo.url))
    try:
        for run, number in ((first["id"], 1), ("a-later-run", 2)):
            about = CallContext(workflow="flow", turn=Turn(conversation="c", number=number))
            files = platform.files.for_call(
                RunAction.model_construct(org=author.org, run=run, about=about)
            )
            found = [(each.name, await files.read(each.file)) for each in await files.at_hand()]
            assert found == [("a.txt", b"2\n")]
    finally:
        await platform.close()
