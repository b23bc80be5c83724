"""Keep what was computed from an immutable object with that object, for as long as it lives."""

from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
R = TypeVar("R")
Rest = TypeVarTuple("Rest")

MEMO = "_memo"
"""A class lists it in its `__slots__`. Copies, comparisons and dumps all leave a slot out."""

_ITSELF = object()
_slot = object.__getattribute__


def once(make: Callable[[T, *Rest], R], owner: T, *rest: *Rest) -> R:
    """Give `make(owner, *rest)`, and call it again only when `rest` has changed.

    Callers share the result, so none may change it. It must not hold the owner, nor must `rest`:
    their memory would then wait for the cycle collector.
    """
    try:
        memo: dict[object, tuple[object, Any]] = _slot(owner, MEMO)
    except AttributeError:
        object.__setattr__(owner, MEMO, memo := {})
    kept = memo.get(make)
    if kept is None or kept[0] != rest:
        made = make(owner, *rest)
        kept = memo[make] = rest, _ITSELF if made is owner else made
    result: Any = kept[1]
    return owner if result is _ITSELF else result  # type: ignore[return-value]
