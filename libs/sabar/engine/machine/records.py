"""The immutable records that a run's state is made of.

Each fact copies a few, and a frozen dataclass is slow to copy.
"""

from typing import TYPE_CHECKING

from msgspec import Struct, field

if TYPE_CHECKING:  # mypy checks the names and types of the changes for this one alone.
    from dataclasses import replace
else:
    from msgspec.structs import replace

__all__ = ["Struct", "field", "replace"]
