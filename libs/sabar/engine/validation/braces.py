"""Warn of braces that look like a placeholder but stay as text."""

import re
from collections.abc import Iterator, Set

from rapidfuzz.distance import OSA

from sabar.engine.expressions.placeholders import ROOTS, around_placeholders, lookalikes, parse

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*+`", re.DOTALL)
_NAMED = re.compile(
    r"(?P<dollar>\$?)(?P<twice>\{?)\{ ?(?P<name>\$?[^\W\d][\w-]{0,100}+(?: output)?)"
    r"(?P<path>(?:\.[\w-]++|\[[^\]{}\n]{1,100}+\]){0,20}+)(?:\(\))?(?: *+\?\?[^{}\n]{0,200}+)? ?\}"
)
_ROOT = "|".join(ROOTS)
_COMPUTED = re.compile(rf"\{{(?:{_ROOT}) *+[|+*][^{{}}\n]{{1,200}}+\}}")
_BRACED_DEFAULT = re.compile(rf"\{{(?:{_ROOT})\b[^{{}}\n]{{0,200}}\?\? *+\{{[^\n}}]{{1,200}}+\}}")

_SECRETS = "a workflow reads no environment variable: keep a secret in a connection"
_TIME = "the time at which the run started is {run.started_at}"
_ALONE = {
    **dict.fromkeys(("now", "today", "timestamp", "currentdate", "currenttime"), _TIME),
    **dict.fromkeys(("uuid", "runid"), "the run's id is {run.id}"),
}
_WITH_A_PATH = {
    **dict.fromkeys(("env", "secret", "secrets"), _SECRETS),
    **dict.fromkeys(("var", "vars", "variables"), "a `set_state` value reads as {state.total}"),
    **dict.fromkeys(("steps", "nodes"), "a node's output reads as {outputs.my_node.raw}"),
    **dict.fromkeys(("json", "payload", "trigger"), "the current input is {input}"),
    **{name: f"did you mean {{event.{name}.…}}?" for name in ("body", "query", "headers")},
}
# The others are ordinary words with a letter changed, and of no use without a path.
_USED_ALONE = ("input", "last_output", "last_output_parsed")
_USUAL = "one is written as in {input.x}"


def brace_warnings(
    text: str, nodes: Set[str], state: Set[str], arguments: Set[str], *, is_url: bool
) -> Iterator[str]:
    """Yield a warning for each pair of braces that was probably meant as a placeholder.

    Braces around other words are left alone: a prompt may hold code, or a form to fill in.
    """
    known = lookalikes(text)
    for found in known:
        yield f"{found} is not a placeholder; {_USUAL}"
    for found in _BRACED_DEFAULT.findall(text):
        yield f"{found}}} is not a placeholder; write a default with no braces, as in ?? input.x"
    if not any(isinstance(piece, str) and "{" in piece for piece in parse(text)):
        return
    prose = _CODE.sub(" ", " … ".join(around_placeholders(text)))
    for found in _COMPUTED.findall(prose):
        yield f"{found} is not a placeholder, since one computes nothing; use a `code` node"
    for match in _NAMED.finditer(prose):
        if match["name"].lower() in ROOTS:
            continue
        advice = _advice(match, nodes, state, arguments)
        if advice is None and (is_url or match[0] + "}" * len(match["twice"]) == text):
            advice = _USUAL
        if advice:
            written = match[0] + "}" * len(match["twice"])
            yield f"{written} is not a placeholder, so it stays as text; {advice}"


def _advice(
    match: re.Match[str], nodes: Set[str], state: Set[str], arguments: Set[str]
) -> str | None:
    name, path = match["name"], match["path"]
    word = _folded(name)
    if (path and _WITH_A_PATH.get(word) == _SECRETS) or (word + path).startswith("process.env."):
        return _SECRETS
    # Otherwise `${name}` is a shell's or JavaScript's, and `{ name }` is code or GraphQL.
    if not match["twice"] and (match["dollar"] or match[0].startswith("{ ")):
        return None
    if name in arguments or name in state:
        return f"did you mean {{{'args' if name in arguments else 'state'}.{name}{path}}}?"
    if name in nodes and path.startswith((".raw", ".parsed", ".output")):
        return f"did you mean {{outputs.{name}{path.replace('.output', '.raw', 1)}}}?"
    if advice := (_WITH_A_PATH if path else _ALONE).get(word):
        return advice
    for root in ROOTS if path else _USED_ALONE:
        if OSA.distance(word, _folded(root), score_cutoff=1) <= 1:
            return f"did you mean {{{root}{path}}}?"
    return None


def _folded(name: str) -> str:
    return re.sub(r"[$_ -]", "", name.lower())
