"""An operator's hint: a variable, a command, a pattern or a note on the API, in parentheses.

The command line, the logs and the API's callers get it. Screens do not.
"""

import re

_HINT = re.compile(
    r" \((?:SABAR_\w+|`(?:sabar|ollama|apt|ssh-keygen) [^`]*`|`/.*?/`|API\s?: [^()]*)\)"
)
_LIMIT = re.compile(r"\(SABAR_MAX_\w+\)")
WHO_RAISES_LIMITS = "the server's administrator can raise this limit"


def without_hints(message: str, who_raises_limits: str = WHO_RAISES_LIMITS) -> str:
    return _HINT.sub("", _LIMIT.sub(f"({who_raises_limits})", message))
