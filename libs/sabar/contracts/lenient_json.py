"""Parse JSON from other programs, keeping the rest when one value is flawed."""

import json
import math
import re
from io import StringIO

from sabar.contracts.base import Json
from sabar.contracts.effort import expect
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import check_value, parse_json

_HALF = "[dD][89a-fA-F][0-9a-fA-F]{2}"
_SOUND_ESCAPE = (
    r'\\["\\/bfnrt]|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}'
    rf"|\\u(?!{_HALF})[0-9a-fA-F]{{4}}"
)
_UP_TO_A_FLAW = re.compile(rf"((?:[^\\]++|{_SOUND_ESCAPE})*+)(\\u{_HALF}|\\'?|\Z)")
_MENDED = {"": "", "\\": "\\\\", "\\'": "'"}


def parse_lenient_json(text: str, limits: Limits, subject: str) -> Json:
    """Like `parse_json`, but it reads these flaws too.

    `NaN` and `Infinity` become null, and a number too large for a float stays text. In a string,
    half a character becomes U+FFFD; a raw line break or a stray backslash is kept as written.
    """
    text = text.removeprefix("\ufeff")
    try:
        return parse_json(text, limits, subject)
    except SabarError as error:
        if error.failure.code != "malformed_json" or text.lstrip()[:1] not in ("{", "[", '"'):
            raise
    expect(len(text) / 10)
    # Not `sub`, which keeps an object for each flaw until the end.
    written = StringIO(newline="")
    for found in _UP_TO_A_FLAW.finditer(text):
        written.write(found[1] + _MENDED.get(found[2], "\ufffd"))
    mended = written.getvalue()
    try:
        value = json.loads(mended, strict=False, parse_constant=lambda _: None, parse_float=_float)
    except RecursionError:
        raise limits.exceeded("max_nesting", subject) from None
    except ValueError as error:
        raise SabarError("malformed_json", f"{subject} is not valid JSON: {error}") from None
    check_value(value, limits, subject)
    return value


def _float(written: str) -> float | str:
    return number if math.isfinite(number := float(written)) else written
