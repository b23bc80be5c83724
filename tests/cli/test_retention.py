from tests.orchestrator.test_erasing import echoing_chat


async def test_retention_is_set_and_a_run_and_a_conversation_are_erased(sabar, user):
    await user.publish(echoing_chat())
    run = await user.run("One", conversation="a")
    await user.run("Two", conversation="b")
    assert "30 days" in (await sabar("retention", "--days", "30")).out
    await sabar("runs", "delete", run["id"])
    [row] = (await sabar("conversations", "list", "flow")).out.splitlines()[1:]
    assert row.split()[::2] == ["b", "Two"]
    await sabar("conversations", "erase", "flow", "b")
    assert await user.runs() == []
