from tests.support.chats import chat
from tests.support.provider import Say


async def test_a_budget_is_set_met_listed_and_removed(sabar, author, model):
    model.script = lambda _: Say("Hello")
    await author.publish(chat())
    assert "`tokens`, `cost` or both" in (await sabar("budgets", "set", "day", status=1)).err
    await sabar("budgets", "set", "day", "--workflow", "flow", "--tokens", "1")
    usage = (await author.run("Hi"))["usage"]
    assert (await author.run("Hi"))["error"]["code"] == "budget_exceeded"
    used = str(usage["input_tokens"] + usage["output_tokens"])
    row = (await sabar("budgets")).out.splitlines()[1]
    assert row.split()[:5] == ["flow", "day", "1", "-", used]
    in_money = ("day", "--workflow", "flow", "--cost", "5")
    assert "1 tokens and $5.00" in (await sabar("budgets", "change", *in_money)).out
    replaced = await sabar("budgets", "set", *in_money)
    assert "may use $5.00 a day" in replaced.out
    assert "the limit of 1 tokens was lifted" in replaced.err
    await sabar("budgets", "remove", "day", "--workflow", "flow")
    assert (await author.run("Hi"))["status"] == "succeeded"
