"""What a column's name says of its cells, in English or French."""

import re
import unicodedata

_WORD = re.compile("[a-z]+")
_LABELS = frozenset(
    _WORD.findall(
        "version versions ver release build firmware python section chapter chapitre article "
        "clause paragraph paragraphe step etape code ref reference id no num numero sku wbs"
    )
)
_AMOUNTS = frozenset(
    _WORD.findall(
        "price prix amount montant total cost cout tarif fee frais rate taux score solde balance "
        "salary salaire weight poids tax tva ht ttc eur usd fcfa qty quantity quantite count value"
    )
)
_DATES = frozenset(
    _WORD.findall(
        "date dates datetime day jour when at le dob birth birthday born naissance due deadline "
        "echeance created updated start end debut fin since depuis expiry expiration"
    )
)


def _words(name: str) -> set[str]:
    apart = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).replace("°", "o").replace("€", " eur ")
    plain = unicodedata.normalize("NFKD", apart).encode("ascii", "ignore").decode()
    return set(_WORD.findall(plain.lower()))


def names_amounts(name: str) -> bool:
    return bool(_words(name) & _AMOUNTS)


def names_labels(name: str) -> bool:
    """Whether its figures name things, as versions and section numbers do."""
    return bool(_words(name) & _LABELS) and not names_amounts(name)


def names_dates(name: str) -> bool:
    return bool(_words(name) & _DATES) and not names_amounts(name)
