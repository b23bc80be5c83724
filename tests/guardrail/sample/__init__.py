"""French and English messages with look-alikes, written and labelled by a model.

A value is written `⟦kind|value⟧`. `¦` splits made-up keys, so that no scanner takes them as real.
The detectors were tuned on `tuning`. `held-out` is only ever measured: fix nothing against it.
"""

import re
from collections import Counter, defaultdict
from pathlib import Path

from sabar.contracts.guardrails import Checks
from sabar.runtime.detection.document import Document

CHECKS = Checks(pii=True, secrets=True)
_LABEL = re.compile(r"⟦(\w+)\|(.*?)⟧")


def messages(part):
    """Each as its text, and the start, end and kind of its values."""
    for line in (Path(__file__).parent / f"{part}.txt").read_text().splitlines():
        text, labels = "", set()
        pieces = _LABEL.split(line.replace("¦", ""))
        for before, kind, value in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
            text += before + value
            labels.add((len(text) - len(value), len(text), kind))
        yield text + pieces[-1], labels


def found_in(text):
    document = Document(text)
    return {(s.start, s.end, s.value.kind) for s in document.settle(document.find(CHECKS))}


def score(part):
    """Counts by kind, and the mistakes. A value is found only with its exact extent and kind."""
    counts, mistakes = defaultdict(Counter), []
    for text, labels in messages(part):
        found = found_in(text)
        outcomes = {"right": found & labels, "missed": labels - found, "wrong": found - labels}
        for outcome, spans in outcomes.items():
            for start, end, kind in spans:
                counts[kind][outcome] += 1
                mistakes += [] if outcome == "right" else [(outcome, kind, text[start:end])]
    return counts, mistakes
