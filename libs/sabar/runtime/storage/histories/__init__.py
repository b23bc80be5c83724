"""Histories in the run log. Each message is stored once, and the commits that hold it refer to it.

A list, such as a pass's history, is one document of the collection `histories`. It has two parts:

| Part | Fields | Meaning |
|---|---|---|
| The hold | `run`, `spans`, `books`, `digest`, `key`, `depth` | Where the list's items are |
| The page | `items`, `count` | The items that no earlier list had, as JSON, by index |

The pages that follow one another make a book, so a history of any length is a few spans. Erasing a
run releases its holds, and an item goes as soon as no hold covers it.
"""

from sabar.runtime.storage.histories.store import Histories

__all__ = ["Histories"]
