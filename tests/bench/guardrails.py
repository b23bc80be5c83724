"""The model-free checks: their precision and recall on the sample, and their time on 10 kB."""

import argparse
import json
import os
import statistics
import time
from collections import Counter
from itertools import cycle, islice

from sabar.contracts.guardrails import Checks
from sabar.runtime.detection.document import Document, replaced
from tests.guardrail import sample

SIZE = 10_000
ALL = Checks(
    pii=True,
    secrets=True,
    urls=["example.com"],
    keywords=["refund", "remboursement", "avocat", "lawsuit", "chargeback"],
    patterns={"order": r"ORD-\d{6}"},
)
PROSE = (
    "Bonjour, j'ai reçu ma commande le 12 mars, mais la théière était ébréchée et le couvercle "
    "manquait. Je préfère un échange à un avoir, si le modèle bleu est toujours disponible. "
    "Thank you for the photos. We are sorry about the damage, and a new one leaves our warehouse "
    "tomorrow. You need not send the first one back, and delivery takes 3 to 5 working days. "
)


def texts():
    lines = [text for text, _ in sample.messages("tuning")]
    letter = "".join(f"{PROSE * 2}{line}\n" for line in islice(cycle(lines[::7]), 14))
    rows = [
        {"id": 1000 + n, "at": "2025-03-12T09:30:00Z", "total": 49.9, "note": PROSE[n : n + 90]}
        | ({"email": f"client{n}@exemple.fr"} if n % 4 == 0 else {})
        for n in range(59)
    ]
    return {
        "letters": letter[:SIZE],
        "JSON": json.dumps(rows, ensure_ascii=False),
        "the sample itself": "\n".join(lines * 3)[:SIZE],
    }


def mask(text, checks):
    document = Document(text)
    spans = document.settle(document.find(checks))
    replaced(text, spans, ["<VALUE_1>"] * len(spans))
    return len(spans)


def accuracy(part, *, show):
    counts, mistakes = sample.score(part)
    print(f"\n{part}: {len(list(sample.messages(part)))} messages")
    structured = sum((count for kind, count in counts.items() if kind != "secret"), Counter())
    for kind, count in (*sorted(counts.items()), ("all but secret", structured)):
        right, values = count["right"], count["right"] + count["missed"]
        precision = right / (right + count["wrong"])
        print(
            f"  {kind:15}{values:4} values  precision {precision:.3f}  recall {right / values:.3f}"
        )
    for mistake in mistakes if show else ():
        print("   ", *mistake)


def speed(rounds):
    print(
        f"\nCPU time of every model-free check, median of {rounds}; load {os.getloadavg()[0]:.1f}"
    )
    for name, text in texts().items():
        times, values = [], mask(text, ALL)
        for _ in range(rounds):
            began = time.process_time()
            mask(text, ALL)
            times.append(time.process_time() - began)
        median = statistics.median(times) * 1000
        print(f"  {name:18}{len(text.encode()):7,} bytes {values:4} values {median:6.2f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--mistakes", action="store_true", help="list them")
    options = parser.parse_args()
    for each in ("tuning", "held-out"):
        accuracy(each, show=options.mistakes)
    speed(options.rounds)
