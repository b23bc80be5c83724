"""Leave the quoted history out of a reply's text."""

import re

_WROTE = re.compile(r"\b(wrote|a\sécrit|schrieb|escribió|escreveu|ha scritto|schreef)\b.*:$")
_DATED = re.compile(r"(On|Le|Am|El|Em|Il|Op) .*\d")
_ORIGINAL = re.compile(
    r"-{2,} ?(Original Message|Message d.origine|(Message|Mail) original) ?-{2,}", re.I
)
_FROM = re.compile(r"\*?(From|De|Von)\s?:")
_SENT = re.compile(r"\*?(Sent|Date|Envoyé|Gesendet|Enviado)\s?:")
_SUBJECT = re.compile(r"\*?(Subject|Objet|Betreff|Asunto|Assunto)\s?:")
# A gateway may put a tag such as [EXTERNAL] first, so the first of these prefixes decides.
_PREFIX = re.compile(r"\b(?:(?P<forward>fwd?|tr|wg|rv)|re|aw)\s?:", re.I)
_FORWARDED = re.compile(
    r"(-+ ?|Begin |Début du )(forwarded message|message (transféré|réexp))", re.I
)
_LONGEST_HEADING = 400


def without_history(text: str, subject: str) -> str:
    """What the writer added. A forward, and answers between quotations, are kept whole."""
    lines = text.split("\n")
    heads = [line[:_LONGEST_HEADING].strip() for line in lines]
    prefix = _PREFIX.search(subject)
    if (prefix and prefix["forward"]) or any(map(_FORWARDED.match, heads)):
        return text
    end = next((at for at in range(len(heads)) if _starts_history(heads, at)), len(heads))
    lines, heads = lines[:end], heads[:end]
    if quoted := [at for at, line in enumerate(heads) if line.startswith(">")]:
        first, after = quoted[0], quoted[-1] + 1
        start = _attribution(heads, first)
        is_one_block = all(line[:1] in ("", ">") for line in heads[first:after])
        if is_one_block and (start < first or not any(heads[after:])):
            lines = lines[:start] + lines[after:]
    return "\n".join(lines).strip().rstrip("_").strip() or text


def _starts_history(lines: list[str], at: int) -> bool:
    """Outlook marks no line, and puts the earlier mail's headers above it."""
    if _FROM.match(lines[at]):
        is_whole = any(map(_SUBJECT.match, lines[at + 1 : at + 7]))
        return is_whole and any(map(_SENT.match, lines[at + 1 : at + 3]))
    return bool(_ORIGINAL.fullmatch(lines[at]))


def _attribution(lines: list[str], quote: int) -> int:
    """Where "On …, someone wrote:" starts, which may take two lines. Without one, `quote`."""
    last = next((at for at in reversed(range(quote)) if lines[at]), None)
    if last is None:
        return quote
    wraps = last > 0 and _DATED.match(lines[last - 1]) and not _DATED.match(lines[last])
    start = last - 1 if wraps else last
    return start if _WROTE.search(" ".join(lines[start : last + 1])) else quote
