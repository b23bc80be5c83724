"""Put values into a shell command so that the shell never runs them as code.

Values are assigned to variables, which the command then expands. A shell never parses the result of
an expansion, so misjudging the author's quotes could garble a value but not run it.
"""

import re
import shlex
from collections.abc import Sequence

from sabar.contracts.failures import SabarError

_TOKEN = re.compile(r"\\.|\$\(\(|\(\(|\$[({\[']|<<<|<<|.", re.DOTALL)
_CLOSERS = {"'": "'", "$'": "'", '"': '"', "`": "`", "#": "\n", "(": ")", "$(": ")"}
_CLOSERS |= {"${": "}", "$[": "]", "((": ")", "$((": ")", "<<": ""}
_WITHIN_DOUBLE_QUOTES = ("$(", "$((", "$[", "${", "`")
_REFUSED = {
    **dict.fromkeys(("((", "$((", "$["), "in arithmetic, which a shell evaluates"),
    "${": "inside ${…}",
    "$'": "inside $'…'",
    "<<": "after <<. Use the `stdin` setting",
}
_BEFORE_A_SCRIPT = re.compile(r"(?:\beval|\b(?:(?:ba|da|z|k)?sh|su)\b[^;|&\n]{0,80}? -[a-z]*c) +$")


class _Scanner:
    """Follows what the author's text has opened and not yet closed."""

    def __init__(self) -> None:
        self.open: list[tuple[str, int]] = []
        self.text = ""

    @property
    def inside(self) -> str:
        return self.open[-1][0] if self.open else ""

    def read(self, more: str) -> None:
        position, self.text = len(self.text), self.text + more
        while position < len(self.text):
            found = _TOKEN.match(self.text, position)
            assert found is not None
            token, inside = found[0], self.inside
            is_plain = inside in ("'", "#", "<<") or (inside == "$'" and token[0] != "\\")
            token = token[0] if is_plain or (inside, token) == ('"', "$'") else token
            if token == _CLOSERS.get(inside):
                self.open.pop()
            elif not is_plain and self._opens(token, position):
                self.open += [(token, position)] * (2 if token.endswith("((") else 1)
            position += len(token)

    def _opens(self, token: str, position: int) -> bool:
        if self.inside == '"':
            return token in _WITHIN_DOUBLE_QUOTES
        if token == "#":
            return self.inside != "${" and self.text[position - 1 : position] in " \t\n;&|("
        return token in _CLOSERS and not (token == "<<" and self.inside.endswith("(("))

    def refusal(self, following: str) -> str | None:
        for opener, at in self.open:
            if opener in _REFUSED:
                return f"A placeholder cannot be {_REFUSED[opener]}"
            is_all = at == len(self.text) - 1 and following.startswith(opener)
            if not is_all and _BEFORE_A_SCRIPT.search(self.text[max(0, at - 200) : at]):
                return (
                    "A second shell would run this placeholder's value as code. Pass it as an "
                    "argument: sh -c 'ls \"$1\"' sh {args.path}"
                )
        return None


def bound(texts: Sequence[str], values: Sequence[str]) -> str:
    """Return the command, with each value passed through a shell variable.

    `texts` are the author's: one before each value, and one after the last.
    """
    if len(values) == 1 and not "".join(texts).strip(" \t\n'\""):
        raise _refused("A placeholder is one argument. To run it as a command: sh -c {input}")
    scanner, assignments = _Scanner(), ""
    for index, value in enumerate(values):
        if "\0" in value:
            raise _refused("A command's argument cannot hold a NUL character")
        scanner.read(texts[index])
        if refusal := scanner.refusal(texts[index + 1]):
            raise _refused(refusal)
        assignments += f"sabar_{index}={shlex.quote(value)}; "
        _expand(scanner, f"${{sabar_{index}}}")
    return assignments + scanner.text + texts[-1]


def _expand(scanner: _Scanner, variable: str) -> None:
    if scanner.inside == "'":
        scanner.text += f"'\"{variable}\"'"
        return
    # A sign just before, as in "costs ${input.price}", is meant as itself.
    text = scanner.text.removesuffix("$")
    is_escaping = (len(text) - len(text.rstrip("\\"))) % 2 == 1
    if text != scanner.text and not is_escaping:
        scanner.text = f"{text}\\$"
    elif text == scanner.text and is_escaping:
        scanner.text += "\\"
    scanner.text += variable if scanner.inside == '"' else f'"{variable}"'


def _refused(message: str) -> SabarError:
    return SabarError("invalid_setting", message)
