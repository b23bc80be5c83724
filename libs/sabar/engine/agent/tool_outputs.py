"""Leave out of a tool's output the JSON that its text gives again.

A model reads only the text. The JSON would double what each hop sends, stores and parses, and it is
needed only to show the call to a person.
"""

from contextlib import suppress

import msgspec

from sabar.contracts.messages import CallFinished, RunAction
from sabar.contracts.values import Output

_SHORTEST = 1024
_LONGEST = 256 * 1024
"""A longer text would hold the event loop while it is compared."""


def shortened(command: RunAction, result: CallFinished) -> CallFinished:
    if not (command.for_model and result.output):
        return result
    output = without_parsed(result.output)
    return result if output is result.output else result.model_copy(update={"output": output})


def without_parsed(output: Output) -> Output:
    if output.parsed is None or not _SHORTEST <= len(output.raw) <= _LONGEST:
        return output
    with suppress(ValueError, TypeError, OverflowError, RecursionError, msgspec.MsgspecError):
        # Compared as JSON, which tells `true` from 1, and one order of keys from another.
        if msgspec.json.encode(output.parsed) == msgspec.json.encode(_parsed(output)):
            return output.model_copy(update={"parsed": None, "parsed_omitted": True})
    return output


def with_parsed(output: Output) -> Output:
    if output.parsed_omitted:
        with suppress(msgspec.MsgspecError):  # The mark is not Sabar's own.
            return output.model_copy(update={"parsed": _parsed(output), "parsed_omitted": False})
    return output


def _parsed(output: Output) -> object:
    return msgspec.json.decode(output.raw)
