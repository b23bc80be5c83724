"""What a column's name says of its cells, in English or French."""

import re
import unicodedata

_WORD = re.compile("[a-z]+")
_LABELS = frozenset(_WORD.findall("version ver code ref reference id numero sku wbs"))
_LABELS_IF_LAST = frozenset(
    _WORD.findall(
        "release build firmware python section chapter chapitre article clause paragraph "
        "paragraphe step etape no num"
    )
)
"""Before another word, as in `build time`, these say what is measured."""
_AMOUNTS = frozenset(
    _WORD.findall(
        "price prix amount montant total cost cout tarif fee frais rate taux score solde balance "
        "salary salaire weight poids tax tva ht ttc eur usd fcfa qty quantity quantite count value "
        "debit credit revenue"
    )
)
_DATES = frozenset(
    _WORD.findall(
        "date dates datetime day jour when at le dob birth birthday born naissance due deadline "
        "echeance created updated start end debut fin since depuis expiry expiration"
    )
)


def _words(name: str) -> list[str]:
    apart = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).replace("°", "o").replace("€", " eur ")
    plain = unicodedata.normalize("NFKD", apart).encode("ascii", "ignore").decode()
    return _WORD.findall(plain.lower())


def _any_in(known: frozenset[str], words: list[str]) -> bool:
    return any(word in known or word.removesuffix("s") in known for word in words)


def names_amounts(name: str) -> bool:
    return _any_in(_AMOUNTS, _words(name))


def names_labels(name: str) -> bool:
    """Whether its figures name things, as versions and section numbers do."""
    words = _words(name)
    is_named = _any_in(_LABELS, words) or _any_in(_LABELS_IF_LAST, words[-1:])
    return is_named and not names_amounts(name)


def names_dates(name: str) -> bool:
    return not _DATES.isdisjoint(_words(name)) and not names_amounts(name)
