"""Look up the values that placeholders stand for, in a run's state."""

from datetime import UTC, datetime

from sabar.contracts.base import Json
from sabar.contracts.messages import Origin
from sabar.contracts.values import Output
from sabar.engine.expressions.placeholders import MISSING, Lookup, dig
from sabar.engine.machine.state import RunState, Step

_LISTS = ("files", "citations")


def current_input(state: RunState, step: Step) -> Json:
    """Return `{input}`: what a block rebound it to, else the event's body or the last output."""
    assert state.origin is not None
    if step.context.input:
        return step.context.input.value
    payload = state.origin.event.get("body")
    if payload not in (None, "", {}, []):
        return payload
    return step.context.last.value if step.context.last else ""


def attachments(state: RunState, step: Step) -> list[Json]:
    """The files that came with the current input. An item has none but those in it."""
    assert state.origin is not None
    given = step.context.input
    if given and not given.keeps_attachments:
        return []
    files: list[Json] = state.origin.event.get("attachments", [])
    return files


def in_event(event: dict[str, Json], path: tuple[str, ...]) -> Json:
    if path[:1] == ("headers",):
        path = tuple(key.lower() for key in path)
    return dig(event, path)


def lookup_for(state: RunState, step: Step, arguments: Json = MISSING) -> Lookup:
    def lookup(root: str, path: tuple[str, ...]) -> Json:
        assert state.origin is not None
        if root == "event":
            return _in_origin(state.origin, path)
        if root == "outputs":
            return in_event(_fields(_output_of(state, step, path[0])), path[1:])
        return dig(arguments if root == "args" else _root(state, step, root), path)

    return lookup


def _in_origin(origin: Origin, path: tuple[str, ...]) -> Json:
    if origin.speaker and not path:
        # A workflow that passes its whole event on has not asked to disclose who is speaking.
        return {name: value for name, value in origin.event.items() if name != "user"}
    return in_event(origin.event, path)


def key_lookup_for(state: RunState, step: Step) -> Lookup:
    """As `lookup_for`, for a memory's key: there `{event.user}` is the speaker's lasting key."""
    usual, speaker = lookup_for(state, step), state.origin and state.origin.speaker

    def lookup(root: str, path: tuple[str, ...]) -> Json:
        if speaker and (root, *path) == ("event", "user"):
            return speaker.local_key
        return usual(root, path)

    return lookup


def _root(state: RunState, step: Step, root: str) -> Json:
    match root:
        case "input":
            return current_input(state, step)
        case "last_output":
            return dig(_fields(step.context.last), ("raw",))
        case "last_output_parsed":
            return dig(_fields(step.context.last), ("parsed",))
        case "state":
            return step.context.values
        case "item":
            return _item(state, step)
        case "run":
            started = datetime.fromtimestamp(state.started_at or 0, UTC)
            return {
                "id": state.first_run,
                "started_at": started.isoformat(timespec="milliseconds"),
                "usage": state.usage.model_dump(),
            }
    return MISSING


def _output_of(state: RunState, step: Step, node_id: str) -> Output | None:
    for frame in (step.frame, *(container.frame for container, _ in state.around(step.frame))):
        if node_id in state.frames[frame].outputs:
            return state.frames[frame].outputs[node_id]
    return None


def _item(state: RunState, step: Step) -> dict[str, Json]:
    """Return the fields of `{item}`, from the innermost split and the innermost loop."""
    fields: dict[str, Json] = {}
    own = [(step, step.repetition.opened)] if step.repetition else []
    for container, index in (*own, *state.around(step.frame)):
        assert container.repetition is not None
        items = container.repetition.items
        if items is None:
            fields.setdefault("iteration", index)
        elif container is not step and "index" not in fields:
            fields |= {"index": index, "count": len(items), "value": items[index]}
    return fields


def _fields(output: Output | None) -> Json:
    if output is None:
        return MISSING
    made: dict[str, Json] = {
        name: [each.model_dump() for each in getattr(output, name)] for name in _LISTS
    }
    if output.status:
        paging = {"paging": dict(output.paging)} if output.paging else {}
        made |= {"status": output.status, "headers": output.headers, **paging}
    return {"raw": output.raw} | ({} if output.parsed is None else {"parsed": output.parsed}) | made
