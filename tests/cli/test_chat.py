import asyncio
import json
import os
import signal
from subprocess import PIPE

from tests.cli.terminal import finished
from tests.support.chats import Gate, chat, chat_with_tool, triage
from tests.support.deployment import SABAR
from tests.support.provider import Call, Drop, Fail, Say, Wait, in_order
from tests.support.waiting import until

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def printed(process, text):
    return asyncio.wait_for(process.stdout.readuntil(text.encode()), 60)


async def test_piped_lines_are_turns_and_a_conversation_resumes_with_its_past(sabar, author, model):
    model.script = lambda seen: Say(f"Heard {seen.user}\x1b[2J")
    await author.publish(chat())
    first = await sabar("chat", "flow", stdin="One\n\n/attach notes\n")
    assert first.out == "Heard One[2J\nHeard /attach notes[2J\n"
    again = await sabar(*first.err.split("sabar ")[1].split(), stdin="Three")
    assert again.err.startswith("> One\nHeard One[2J\n> /attach notes\n")
    assert (again.out, len(model.requests[-1].history)) == ("Heard Three[2J\n", 5)


async def test_tool_calls_are_shown_beside_the_answer(sabar, author, model):
    model.script = in_order(Call("lookup", {"id": "A-1"}), Say("Shipped."))
    await author.publish(chat_with_tool())
    result = await sabar("chat", "flow", stdin="Where is it?")
    assert result.out == "Shipped.\n"
    assert '  tool lookup {"id": "A-1"}\n    {"id": "A-1", "status": "shipped"}\n' in result.err


async def test_only_the_answer_streams_and_a_new_try_is_not_doubled(sabar, author, model):
    cut, end = Gate(), Gate()
    model.script = in_order(
        Say('{"classification": "help"}'),
        [Say("One two "), Wait(cut), Drop("")],
        [Say("One two three "), Wait(end), Say("four")],
    )
    await author.publish(triage())
    process = await sabar.start("chat", "flow")
    process.stdin.write(b"Hello\n")
    assert await printed(process, "two ") == b"One two "
    cut.set()
    assert await printed(process, "three ") == b"three "
    end.set()
    assert (await finished(process)).out == "four\n"


async def test_a_failed_turn_of_the_draft_is_a_line_of_json_and_a_failure(sabar, author, model):
    model.script = in_order(Fail(400), Say("Fine"))
    await author.save(chat())
    assert "--draft" in (await sabar("chat", "flow", status=1)).err
    result = await sabar("chat", "flow", "--draft", "--json", stdin="One\nTwo\n", status=1)
    assert [json.loads(line)["status"] for line in result.out.splitlines()] == [
        "failed",
        "succeeded",
    ]


async def test_at_a_terminal_ctrl_c_stops_the_answer_and_the_chat_goes_on(
    sabar, author, model, tmp_path
):
    gate = Gate()
    model.script = in_order([Say("A long "), Wait(gate), Say("story")], Say("A drum."))
    await author.publish(chat(allow_images=True))
    (tmp_path / "my scan.png").write_bytes(PNG)
    keyboard, terminal = os.openpty()
    process = await asyncio.create_subprocess_exec(
        *(SABAR, "chat", "flow"),
        env=os.environ | sabar.environment,
        stdin=terminal,
        stdout=PIPE,
        stderr=PIPE,
    )
    try:
        os.write(keyboard, b"Tell a story\n")
        await printed(process, "A long ")
        process.send_signal(signal.SIGINT)
        await until(lambda: gate.hung_up)
        os.write(keyboard, f"/attach {tmp_path}/none\n/attach {tmp_path}/my scan.png\n".encode())
        os.write(keyboard, b"What is this?\n")
        await printed(process, "A drum.\n")
    finally:
        os.write(keyboard, b"\x04")
        result = await finished(process)
        os.close(keyboard)
        os.close(terminal)
    assert "(stopped)" in result.err
    assert "Cannot read" in result.err
    assert model.requests[-1].images == [("image/png", PNG)]
    assert [run["status"] for run in await author.runs()] == ["succeeded", "cancelled"]
