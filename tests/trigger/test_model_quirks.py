"""What a client of /v1 gets when the model comments, reasons in its text, or slips."""

from sabar.cli.runs.chat import _ReplyPrinter
from tests.support.chats import MODEL, Gate, chat, chat_with_tool
from tests.support.provider import Call, Comment, Say, Wait, in_order
from tests.support.provider.vendors import DeepSeek, Groq
from tests.trigger.test_completions import HELLO, ask, client_of, pieces

# A name of their own, as the gateway remembers what it learns of a model.
OPEN_MODEL = {"mini": MODEL | {"model": "open-reasoner"}}


async def test_commentary_is_not_streamed(author, model):
    gate = Gate()
    model.script = in_order([Comment("Let me see."), Say("Four"), Wait(gate), Say(" it is")])
    await author.publish(chat())
    async with client_of(author) as client:
        assert "".join(await pieces(client, {"Four": gate})) == "Four it is"


async def test_reasoning_goes_out_once_at_most_and_breaks_no_stream(author, model):
    gate = Gate()
    reasoning, rest = Say("Five?"), Say(" No.</think>\n\nFour")
    model.script = in_order([reasoning, Wait(gate), rest], [reasoning, rest])
    await author.publish(chat() | OPEN_MODEL)
    async with client_of(author) as client:
        assert "".join(await pieces(client, {"Five?": gate})) == "Five? No.</think>\n\nFour"
        assert "".join(await pieces(client)) == "Four"
    runs = [await author.get(run["id"]) for run in await author.runs()]
    assert [run["last_output"] for run in runs] == ["Four", "Four"]


def test_a_terminal_prints_the_answer_once_after_reasoning_that_went_out(capsys):
    reply = _ReplyPrinter()
    about = {"step": "a", "call": "c", "attempt": 1, "answer": True, "offset": 0}
    for text in ("Five? No.</think>\n\nFour", "Four"):
        reply.on_event("text", about | {"text": text})
    reply.finish({"status": "succeeded", "last_output": "Four", "files": []})
    assert tuple(capsys.readouterr()) == ("Five? No.</think>\n\nFour\n", "")


async def test_reasoning_before_a_tool_call_breaks_no_stream(author, model):
    gate = Gate()
    first = [Say("Hm."), Wait(gate), Say("</think>"), Call("lookup", {"id": "A-1"})]
    model.script = in_order(first, Say("So.</think>Shipped"))
    await author.publish(chat_with_tool() | OPEN_MODEL)
    async with client_of(author) as client:
        assert "".join(await pieces(client, {"Hm.": gate})) == "Hm.</think>\n\nShipped"


async def test_a_call_that_groq_refuses_is_repaired(user, model, shop):
    model.vendor = Groq()
    model.script = in_order(Call("lookup", {"n": 1}), Call("lookup", {"id": "A-1"}), Say("Shipped"))
    await user.connect_model(model, "chat_completions")
    await user.connect("shop", "http", base_url=shop.url)
    schema = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
    await user.publish(chat_with_tool(parameters=schema) | OPEN_MODEL)
    async with client_of(user) as client:
        assert (await ask(client)).choices[0].message.content == "Shipped"
    assert "invalid_arguments" in model.requests[1].tool_results[0]
    assert shop.paths == ["/orders/A-1"]


async def test_deepseek_answers_in_json_on_a_later_turn(user, model):
    model.vendor, model.script = DeepSeek(), in_order(Say('{"n": "one"}'), Say('{"n": 1}'))
    await user.connect_model(model, "chat_completions")
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    answer = {"answer": {"type": "output_format", "schema": schema}}
    await user.publish(chat(uses={"model": "mini", "output": "answer"}) | answer | OPEN_MODEL)
    messages = [*HELLO, {"role": "assistant", "content": '{"n": 0}'}, *HELLO]
    async with client_of(user) as client:
        assert (await ask(client, messages)).choices[0].message.content == '{"n": 1}'
