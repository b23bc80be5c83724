"""What every message between services has."""

from typing import Literal

from sabar.contracts.base import FORMAT, Contract


class Message(Contract):
    format: Literal[1] = FORMAT
