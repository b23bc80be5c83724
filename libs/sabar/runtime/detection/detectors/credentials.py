"""Secrets: those with a form of their own, and those that a word introduces."""

import re
from collections.abc import Iterator

from sabar.runtime.detection.detectors.hits import Hit, check_deadline

_B = "[A-Za-z0-9_-]"
_FORMS = re.compile(
    r"[-sSrgAxehnpy](?<![A-Za-z0-9_-].)(?:"
    + "|".join(
        f"(?<={form[0]}){form[1:]}"
        for form in (
            r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,8}-----(?:[^-\"]|-(?!----))*+"
            r"(?:-----END [A-Z ]{1,50}-----)?",
            rf"sk-(?={_B}{{0,200}}[0-9A-Z]){_B}{{20,}}+",
            r"sk_(?:live|test)_\w{16,}+",
            r"rk_(?:live|test)_\w{16,}+",
            r"sabar_[0-9a-f]{64}",
            r"shp(?:at|ss|ca)_[0-9a-f]{32}",
            rf"SG\.{_B}{{16,}}+\.{_B}{{16,}}+",
            r"gh[pousr]_\w{30,}+",
            r"github_pat_\w{30,}+",
            rf"glpat-{_B}{{20,}}+",
            r"gsk_\w{40,}+",
            r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])",
            rf"AIza{_B}{{35}}",
            rf"xox[abeprs]-{_B}{{20,}}+",
            rf"xapp-{_B}{{20,}}+",
            rf"eyJ{_B}{{8,}}+\.{_B}{{8,}}+\.{_B}*+",
            r"hf_[A-Za-z0-9]{30,}+",
            r"https://hooks\.slack\.com/services/[\w/]{20,}+",
            r"npm_[A-Za-z0-9]{36}",
            rf"pypi-Ag{_B}{{40,}}+",
            rf"ya29\.{_B}{{30,}}+",
        )
    )
    + ")"
)
_WEBHOOK_SECRET = re.compile(r"whsec_[A-Za-z0-9+/=]{20,}+")
_IN_URL = re.compile(r"://[^\s:/@]{0,100}+:(?P<value>[^\s/<\"]{3,200})@")
_WORDS = ("pass", "pwd", "mdp", "secret", "token", "jeton", "key", "clé", "bearer", "basic")
_INTRODUCED = re.compile(
    r"(?:(?P<scheme>bearer|basic) "
    r"|(?:pass(?:word|wd|phrase|code)|(?<=mot.de.)passe|(?<=_)pass|pwd|mdp|secret|token|jeton"
    r"|(?:(?<=api)|(?<=api.)|(?<=access.)|(?<=secret.)|(?<=private.)|(?<=account))key"
    r"|clé (?:d.)?(?:api|secrète|accès))"
    r"(?:[\"']?[ \t]{0,3}(?:=>|[:=])|(?P<prose>(?: [\w'-]{1,20}){0,3}? (?:is|est)\b(?: ?:)?))"
    r"\s{0,12}+)"
    r"(?:[\"'«`] ?(?P<quoted>[^\n\"'»`]{4,500}?) ?[\"'»`]"
    # A JSON string comes here as a line of its own, without its quotes.
    r"|(?<=\n)(?P<line>[^\n]{4,500}+)(?<!:)(?![^\n])|(?P<value>[^\s\"'`]{4,4000}+)(?<!:))",
    re.I,
)
_STAND_IN = re.compile(
    r"[<{$%\[(]|[*x.•_-]+$|(?:your|votre|my)[_-]|(?:null|none|true|false)$|https?:"
    r"|[a-z_]+(?:\.[a-z_]+)*[(\[]|(?:process|os|self|config|settings)\.",
    re.I,
)


def secrets(text: str) -> Iterator[Hit]:
    for pattern in (_FORMS, _WEBHOOK_SECRET):
        check_deadline()
        for match in pattern.finditer(text):
            value = match[0].rstrip()
            yield Hit(match.start(), match.start() + len(value), "secret", value)
    check_deadline()
    for match in _IN_URL.finditer(text):
        if not _STAND_IN.match(match["value"]):
            yield Hit(*match.span("value"), "secret", match["value"], elusive=True)
    lowered = text.replace("İ", "i").lower()
    for word in _WORDS:
        check_deadline()
        position = 0
        while (start := lowered.find(word, position)) >= 0:
            introduced = _INTRODUCED.match(text, start)
            hit = introduced and _introduced(introduced)
            position = hit.end if hit else start + len(word)
            if hit:
                yield hit


def _introduced(match: re.Match[str]) -> Hit | None:
    group = next(name for name in ("quoted", "line", "value") if match[name])
    value, start = match[group], match.start(group)
    if group == "value":
        in_query = match.string[start - 1] == "="
        value = (re.split(r"[&;](?=\w+=)", value)[0] if in_query else value).rstrip(".,;)}")
    if len(value) < 4 or _STAND_IN.match(value):
        return None
    of_password = match[0][:3].lower() in ("pas", "pwd", "mdp")
    unlike_a_word = bool(re.search(r"[0-9@#$%&*+_]|[a-z][A-Z]", value))
    if not of_password:
        found = unlike_a_word and len(value) >= (16 if match["scheme"] else 8) and " " not in value
    elif match["prose"]:
        found = unlike_a_word or group == "quoted"
    else:
        # After a colon, a plain word that more words follow is a sentence.
        after = match.string[match.end() : match.end() + 2]
        found = unlike_a_word or group != "value" or not re.match(r" \w", after)
    return Hit(start, start + len(value), "secret", value, elusive=True) if found else None
