"""Rank passages: BM25 on their words, cosine on their embeddings, and the two fused.

A passage is known here by its position in the parts laid end to end.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from sabar.runtime.storage.database import Document
from sabar_tool_executor.search.terms import Terms

Matrix = NDArray[np.float32]

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
_CANDIDATES = 50
_FUSION_OFFSET = 2
"""With the usual 60, an exact match loses to whatever is middling in both rankings."""


@dataclass(frozen=True, slots=True)
class Part:
    """The index of some passages of a file, without their text."""

    file: str
    number: int
    lengths: NDArray[np.uint32]
    terms: NDArray[np.uint64]
    starts: NDArray[np.uint32]
    rows: bytes
    counts: bytes

    @classmethod
    def of(cls, stored: Document) -> "Part":
        kinds = {"lengths": "<u4", "terms": "<u8", "starts": "<u4"}
        lengths, terms, starts = (np.frombuffer(stored[key], kind) for key, kind in kinds.items())
        rows, counts = stored["rows"], stored["counts"]
        return cls(stored["file"], stored["number"], lengths, terms, starts, rows, counts)

    @property
    def size(self) -> int:
        return self.terms.nbytes + self.starts.nbytes + 2 * len(self.rows) + 1000


def matrix(packed: bytes, rows: int) -> Matrix:
    return np.frombuffer(packed, "<f2").astype(np.float32).reshape(rows, -1)


def rank(
    parts: Sequence[Part],
    text: str,
    meaning: Matrix | None,
    vectors: Mapping[tuple[str, int], Matrix],
    limit: int,
) -> list[tuple[Part, int]]:
    """The best passages, each as a part and a row of it."""
    offsets = [0, *accumulate(len(part.lengths) for part in parts)]
    orders = [_best(_by_words(parts, offsets, text))]
    if meaning is not None:
        scores = np.zeros(offsets[-1])
        for part, offset in zip(parts, offsets, strict=False):
            if (known := vectors.get((part.file, part.number))) is not None:
                # Not `@`, whose threads cost more than they save here. Opposites still score.
                scores[offset : offset + len(known)] = np.einsum("ij,j", known, meaning[0]) + 2
        orders.append(_best(scores))
    fused: Counter[int] = Counter()
    for order in orders:
        fused.update({at: 1 / (_FUSION_OFFSET + place) for place, at in enumerate(order)})
    best = [at for at, _ in fused.most_common(limit)]
    within = np.searchsorted(offsets, best, side="right") - 1
    return [(parts[index], at - offsets[index]) for index, at in zip(within, best, strict=True)]


def _best(scores: NDArray[np.float64]) -> list[int]:
    matched = np.flatnonzero(scores)
    return [int(at) for at in matched[np.argsort(-scores[matched], kind="stable")[:_CANDIDATES]]]


def _by_words(parts: Sequence[Part], offsets: list[int], text: str) -> NDArray[np.float64]:
    weights = Terms().weights(text)
    asked = np.array(list(weights), np.uint64)
    found: defaultdict[int, list[tuple[int, bytes, bytes]]] = defaultdict(list)
    for part, offset in zip(parts, offsets, strict=False):
        if not len(part.terms):
            continue
        near = np.minimum(part.terms.searchsorted(asked), len(part.terms) - 1)
        for at in near[part.terms[near] == asked].tolist():
            span = slice(part.starts[at], part.starts[at + 1])
            found[int(part.terms[at])].append((offset, part.rows[span], part.counts[span]))
    lengths = np.concatenate([part.lengths for part in parts])
    damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths / (lengths.mean() or 1))
    scores = np.zeros(len(lengths))
    for term, postings in found.items():
        bases, rows, repeats = zip(*postings, strict=True)
        at = np.repeat(bases, list(map(len, rows))) + np.frombuffer(b"".join(rows), np.uint8)
        counts = np.frombuffer(b"".join(repeats), np.uint8)
        rarity = math.log(1 + (len(lengths) - len(at) + 0.5) / (len(at) + 0.5))
        scores[at] += weights[term] * rarity * counts / (counts + damping[at])
    return scores
