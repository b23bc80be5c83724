"""Print a run's steps as they happen."""

from datetime import datetime, timedelta

from sabar.cli.common.client import Client
from sabar.cli.common.output import one_line, show, show_error
from sabar.contracts.base import Json
from sabar.contracts.workflow import DEFAULT_PORT
from sabar.runtime.runs.append_only_text import AppendOnly

_PAUSED = {
    "workflow": "its workflow is paused",
    "parent": "the workflow of a run above it is paused",
    "child": "the workflow of a child run is paused",
}


def warn_if_paused(run: Json) -> None:
    """No event tells of a paused run that has not begun, and following would wait in silence."""
    if cause := run.get("paused"):
        show_error(f"This run waits, as {_PAUSED.get(cause, cause)}. It goes on once resumed.")


def follow(client: Client, run: str) -> None:
    view = _StepPrinter()
    statuses: dict[str, str] = {}
    for kind, event in client.events(run):
        view.on_event(kind, event)
        if kind == "step.ended":
            statuses[event["step"]] = event["status"]
    # A run succeeds even if every item of a split failed, and those lines may be far above.
    failed = [step for step, status in statuses.items() if status == "failed"]
    if failed and client.call("GET", "runs", run)["status"] == "succeeded":
        count = f"{len(failed):,} failed step{'s' * (len(failed) != 1)}"
        show_error(f"warning: the run went on past {count}: {one_line(', '.join(failed))}")


class _StepPrinter:
    """Prints events. Steps overlap, so a line names its step when the step changes."""

    def __init__(self) -> None:
        self._step = ""
        self._writing: set[str] = set()
        self._streamed: dict[str, AppendOnly] = {}
        self._mid_line = False
        self._call_errors: dict[str, Json] = {}

    def on_event(self, kind: str, event: Json) -> None:
        if kind == "text":
            self._stream(event)
        elif kind in ("call.started", "call.ended"):
            self._on_call(kind, event["step"], event["call"])
        elif kind in ("call.waiting", "chat.posted"):
            for line in post_and_wait_lines(event):
                self._detail(event["step"], line)
        elif "step" in event and kind != "text.reset":
            self._on_step(kind, event["step"], event)
        elif kind in ("run.retried", "run.paused", "run.resumed", "run.ended"):
            self._end_line()
            if kind != "run.ended":
                show(f"> {kind.removeprefix('run.')}")

    def _on_step(self, kind: str, step: str, event: Json) -> None:
        # A step can fail without a call, and under `on_error` nothing else would say why.
        error, shown = event.get("error"), self._call_errors.pop(step, None)
        if error and not (shown and shown["message"] == error["message"]):
            self._detail(step, _error_line(error))
        for line in (progress_line(kind, event), *post_and_wait_lines(event)):
            self._detail(step, line)
        if kind in ("step.started", "step.ended"):
            self._end_line()
            show(f"> {step}" if kind == "step.started" else _step_end_line(event))
            self._step = step

    def _on_call(self, kind: str, step: str, call: Json) -> None:
        if kind == "call.started":
            self._writing |= {step} if call["kind"] == "model" else set()
        else:
            self._writing.discard(step)
            self._call_errors[step] = call.get("error")
            streamed = self._streamed.pop(step, None)
            if streamed and streamed.shown == call.get("output", {}).get("raw"):
                return
        self._detail(step, call_line(kind, call))

    def _stream(self, event: Json) -> None:
        """Print a model's text as it comes, while only one writes. The rest comes whole."""
        step, offset, text = event["step"], event["offset"], event["text"]
        streamed = self._streamed.get(step, AppendOnly())
        if offset > len(streamed.shown) or (len(self._writing) > 1 and step != self._streaming):
            return
        new = streamed.add(offset, text)
        if new is None:
            self._detail(step, "  the model starts over")
            new, streamed = streamed.shown[:offset] + text, AppendOnly()
            streamed.add(0, new)
        self._streamed[step] = streamed
        if new and self._streaming != step:
            self._detail(step, "    ", end="")
        show(new.replace("\n", "\n    "), end="")

    @property
    def _streaming(self) -> str | None:
        return self._step if self._mid_line else None

    def _detail(self, step: str, line: str | None, end: str = "\n") -> None:
        if line:
            self._end_line()
            show(line if step == self._step else f"  {step}: {line.lstrip()}", end=end)
            self._step, self._mid_line = step, not end

    def _end_line(self) -> None:
        if self._mid_line:
            show()
        self._mid_line = False


def _step_end_line(event: Json) -> str:
    ports = [port for port in event.get("ports", ()) if port != DEFAULT_PORT]
    mark = "+" if event["status"] == "succeeded" else "-"
    line = f"{mark} {event['step']} {'reused' if event.get('reused') else event['status']}"
    return f"{line} -> {', '.join(ports)}" if ports else line


def progress_line(kind: str, event: Json) -> str | None:
    if kind == "step.queued":
        return "  waiting for another pass under the same memory key"
    words = {"step.paused": "trying again at", "step.waiting": "waiting until"}.get(kind)
    if words is None or event.get("awaiting"):
        return None
    at, until = (datetime.fromisoformat(event[key]) for key in ("at", "until"))
    day = f"{until:%Y-%m-%d} " if until - at > timedelta(hours=1) else ""
    return f"  {words} {day}{until:%H:%M:%S} UTC"


def post_and_wait_lines(event: Json) -> list[str]:
    if post := event.get("post"):
        return [f"  {post['role']}: {post['text']}"]
    paused = ["  waiting for a paused workflow to be resumed"] if event.get("paused") else []
    return paused + [f"  {how_to_decide(each)}" for each in event.get("awaiting", ())]


def how_to_decide(awaited: Json) -> str:
    if awaited["kind"] == "connection":
        return f"waiting for the connection {awaited['connection']}: {awaited['message']}"
    if awaited["kind"] in ("function", "question"):
        return f"waiting for POST /api/v1/runs/{awaited['run_id']}/calls/{awaited['call']}"
    command = "settle" if awaited["kind"] == "outcome" else "approve"
    return f"waiting for a person: sabar approvals {command} {awaited['approval']}"


def call_line(kind: str, call: Json) -> str | None:
    if call["kind"] == "person" and "output" in call:
        return f"    {call['output']['parsed']['status']}"
    if kind == "call.started" and call["kind"] == "person":
        asked = call["input"]
        about = asked["arguments"] if asked["kind"] == "tool" else asked["message"]
        return f"  person {call['name']} {one_line(about)}"
    if kind == "call.started":
        arguments = f" {one_line(call['input'])}" if "input" in call else ""
        return f"  {call['kind']} {call['name']}{arguments}"
    if "error" in call:
        return _error_line(call["error"])
    result = one_line(call.get("output", {}).get("raw", ""))
    return f"    {result}" if result else None


def _error_line(error: Json) -> str:
    return f"    {error['code']}: {one_line(error['message'])}"


def failure_line(error: Json) -> str:
    place = f" at '{error['node']}'" if error["node"] else ""
    return f"{error['code']}{place}: {error['message']}"


def completed_write_lines(ended: Json) -> list[str]:
    """List the writes that a failed or stopped run or turn had already made."""
    words = {"done": "already done", "unknown": "may have been done"}
    return [
        f"  {words[each['outcome']]}: {each['name']}"
        + (f" ({each['count']} times)" if each["count"] > 1 else "")
        for each in ended.get("writes", ())
    ]


def file_lines(run: Json) -> list[str]:
    return [
        f"  file {each['name']}: sabar files download {each['file']}"
        for each in run.get("files", ())
    ]


def show_outcome(run: Json) -> None:
    usage = run["usage"]
    facts = [f"{usage['input_tokens'] + usage['output_tokens']} tokens"]
    cache = {"cached_tokens": "read from cache", "cache_write_tokens": "written to cache"}
    facts += [f"{usage[kind]} {words}" for kind, words in cache.items() if usage.get(kind)]
    facts += [_cost(usage["cost"])]
    facts += [f"fork of {run['forked_from']['run']}"] if run.get("forked_from") else []
    facts += [f"replaces {run['replaces']}"] if run.get("replaces") else []
    facts += [f"replaced by {run['replaced_by']}"] if run.get("replaced_by") else []
    facts += [f"conversation {run['conversation']}"] if run["conversation"] else []
    show(f"\nRun {run['id']} {run['status']} ({', '.join(facts)}, trace {run['trace_id']})")
    if run["error"]:
        show(failure_line(run["error"]))
    elif run["status"] == "succeeded":
        show(run["last_output"] or "")
    for line in (*file_lines(run), *completed_write_lines(run)):
        show(line)


def _cost(dollars: float | None) -> str:
    if dollars is None:
        return "cost unknown"
    return f"${dollars:.6f}" if 0 < dollars < 0.01 else f"${dollars:.2f}"
