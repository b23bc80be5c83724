from tests.support.flows import one_step


async def test_a_fork_shows_its_writes_and_asks_and_is_then_compared(sabar, author, shop):
    send = {"type": "http", "connection": "shop", "method": "POST", "url": "/mail/{state.to}"}
    await author.publish(one_step(type="set_state", values={"to": "ana"}, next="s") | {"s": send})
    source = (await author.run())["id"]
    words = ("runs", "fork", source, "s", "--state", '{"to": "bo"}')

    declined = await sabar(*words, status=1)
    assert "s (http): does not ask for approval; calls before: 1" in declined.out
    assert ("/mail/ana" in declined.out, len(await author.runs())) == (True, 1)
    assert "+ step reused\n" in (await sabar(*words, stdin="y\n")).out
    forked = (await sabar(*words, "--yes", "--json")).json
    assert shop.paths == ["/mail/ana", "/mail/bo", "/mail/bo"]

    assert forked["id"] in (await sabar("runs", "forks", source)).out
    compared = (await sabar("runs", "compare", forked["id"])).out
    assert "step: reused\ns: changed\n" in compared
    assert '  + output: {"id": "bo"' in compared
