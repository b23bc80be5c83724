"""`sabar chat`. Answers go to standard output, and all else to standard error."""

import json
import secrets
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.output import show, show_error
from sabar.cli.runs import files
from sabar.cli.runs.progress import (
    call_line,
    completed_write_lines,
    failure_line,
    file_lines,
    how_to_decide,
    progress_line,
    warn_if_paused,
)
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.runtime.formats.text import decode_text
from sabar.runtime.runs.append_only_text import AppendOnly

_PAST_TURNS = 20
_USAGE_HINT = (
    "/attach FILE adds a file to the next message. Ctrl-C stops an answer, and Ctrl-D leaves."
)


def chat(
    name: Annotated[str, typer.Argument(help="The workflow.")],
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="Go on with this conversation, or begin it.")
    ] = None,
    attach: files.Attach = None,
    trigger: Annotated[str | None, typer.Option(help="The trigger, if there are several.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Talk to the draft.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print each run as a line.")] = False,
) -> None:
    """Talk to a workflow. Of piped input, each line is a message."""
    client = Client.configured()
    if not (client.call("GET", "workflows", name)["version"] or draft):
        raise SabarError("not_published", f"'{name}' is only a draft: publish it, or add --draft")
    talk = _Conversation(client, name, conversation or f"conv_{secrets.token_hex(8)}", as_json)
    talk.options |= {"trigger": trigger, "draft": draft}
    for path in attach or ():
        talk.attach(path)
    if conversation and not as_json:
        talk.show_past()
    if sys.stdin.isatty():
        _chat_interactively(talk)
        return
    answered = [talk.say(line) for line in _piped_messages()]
    if talk.attachments:
        answered.append(talk.say(""))
    if answered and not (conversation or as_json):
        show_error(talk.way_back)
    if not all(answered):
        raise typer.Exit(1)


def _piped_messages() -> Iterator[str]:
    """Read messages from a pipe. The text may be anyone's, so no line of it is a command."""
    lines = (decode_text(line).strip() for line in sys.stdin.buffer)
    return filter(None, lines)


def _chat_interactively(talk: "_Conversation") -> None:
    with suppress(ImportError):
        import_module("readline")  # Gives `input` line editing and history.
    show_error(_USAGE_HINT)
    with suppress(EOFError):
        while True:
            try:
                line = _read_line()
                command, _, argument = line.partition(" ")
                if command in ("/exit", "/quit"):
                    break
                if command == "/attach":
                    talk.attach(Path(argument.strip().strip("'\"")).expanduser())
                elif line or talk.attachments:
                    talk.say(line)
            except KeyboardInterrupt:
                show_error("\n(Ctrl-D leaves)")
            except SabarError as error:
                show_error(f"error ({error.failure.code}): {error}")
    show_error(f"\n{talk.way_back}")


def _read_line() -> str:
    if not sys.stdout.isatty():
        print("> ", end="", file=sys.stderr, flush=True)
    line = input("> " if sys.stdout.isatty() else "")
    return line.encode(errors="replace").decode().strip()


class _Conversation:
    def __init__(self, client: Client, name: str, conversation: str, as_json: bool) -> None:
        self._client = client
        self._name = name
        self._thread = ("workflows", name, "conversations", conversation)
        self._as_json = as_json
        self.options: dict[str, Json] = {"conversation": conversation}
        self.attachments: list[str] = []
        self._waiting: dict[str, Iterator[tuple[str, Json]]] = {}
        self.way_back = f"To go on: sabar chat {name} --conversation {conversation}"

    def attach(self, path: Path) -> None:
        file = files.upload_file(self._client, path)
        self.attachments.append(file["id"])
        show_error(f"  attached {file['name']} ({file['content_type']}, {file['size']:,} bytes)")

    def show_past(self) -> None:
        page = self._call_if_started("GET", "turns", params={"limit": _PAST_TURNS})
        if page["next"]:
            show_error(f"(The last {_PAST_TURNS} turns)")
        for turn in reversed(page["items"]):
            names = (f"[{file['name']}]" for file in turn["attachments"])
            show_error(" ".join((">", turn["message"], *names)))
            for post in turn["posts"]:
                show_error(f"> {post['text']}" if post["role"] == "user" else post["text"])
            if turn.get("partial_reply"):
                show_error(turn["partial_reply"])
            show_error(f"({turn['status']})" if turn["reply"] is None else turn["reply"])
            for line in completed_write_lines(turn):
                show_error(line)

    def say(self, message: str) -> bool:
        """Send a message and print the reply. Returns whether it was answered."""
        body = self.options | {"input": message, "attachments": self.attachments}
        reply, run = _ReplyPrinter(), None
        try:
            run = self._client.call("POST", "workflows", self._name, "runs", json=body)
            self.attachments = []
            warn_if_paused(run)
            events = self._waiting.pop(run["id"], None) or self._client.events(run["id"])
            for kind, event in events:
                if not self._as_json:
                    reply.on_event(kind, event)
                if event.get("awaiting"):
                    # Kept, to go on from here if the next message answers this run.
                    self._waiting[run["id"]] = events
                    break
        except KeyboardInterrupt:
            self._call_if_started("POST", "stop")
        run = run and self._client.call("GET", "runs", run["id"])
        if not self._as_json:
            reply.finish(run)
        elif run:
            print(json.dumps(run), flush=True)
        return bool(run and (run["status"] == "succeeded" or run["awaiting"]))

    def _call_if_started(self, method: str, route: str, **options: Json) -> Json:
        try:
            return self._client.call(method, *self._thread, route, **options)
        except SabarError as error:
            if error.failure.code != "not_found":
                raise
            return {"items": [], "next": None}


class _ReplyPrinter:
    """Prints a reply. It streams only text that is certain to be the answer; other comes whole."""

    def __init__(self) -> None:
        self._step = self._call = self._posted = ""
        self._text = AppendOnly()
        self._attempt = 0
        self._mid_line = False

    def on_event(self, kind: str, event: Json) -> None:
        if kind == "text" and event["answer"]:
            offset, text = event["offset"], event["text"]
            if (event["call"], event["attempt"], offset) == (self._call, self._attempt, 0):
                self._text.skip_preamble(text)
            self._step, self._call, self._attempt = event["step"], event["call"], event["attempt"]
            self._write(self._text.add(offset, text), self._text.shown[:offset] + text)
        elif kind in ("call.started", "call.ended"):
            call = event["call"]
            if event["step"] == self._step and call.get("id") != self._call:
                # What it said came before a tool call, and the answer is still to come.
                self._end_line()
                self._step, self._text = "", AppendOnly()
            if call["kind"] == "tool":
                self._note(call_line(kind, call))
        elif kind == "chat.posted" and event["post"]["role"] == "assistant":
            self._end_line()
            self._posted = event["post"]["text"]
            show(self._posted)
        elif kind == "run.paused" or event.get("paused"):
            self._note("(Paused. It goes on once resumed.)")
        elif kind in ("step.waiting", "step.paused", "step.queued") and not self._mid_line:
            self._note(progress_line(kind, event))

    def finish(self, run: Json) -> None:
        if run and run["status"] == "succeeded":
            answer = run["last_output"] or ""
            if answer != self._posted:
                self._write(self._text.finish(answer), answer)
            self._end_line()
            for line in (*file_lines(run), *completed_write_lines(run)):
                self._note(line)
        elif run and run["awaiting"]:
            self._end_line()
            for each in run["awaiting"]:
                asks = each["kind"] == "question"
                if asks and each["message"] != self._posted:
                    show(each["message"])
                self._note(" / ".join(each["choices"]) if asks else f"  {how_to_decide(each)}")
        else:
            self._note(failure_line(run["error"]) if run and run["error"] else "(stopped)")
            for line in completed_write_lines(run) if run else ():
                self._note(line)

    def _write(self, new: str | None, whole: str) -> None:
        if new is None:
            self._note("(The model broke off, and starts over.)")
            self._text = AppendOnly()
            new = self._text.finish(whole)
        if new:
            show(new, end="")
            self._mid_line = True

    def _note(self, line: str | None) -> None:
        if line:
            self._end_line()
            show_error(line)

    def _end_line(self) -> None:
        if self._mid_line:
            show()
        self._mid_line = False
