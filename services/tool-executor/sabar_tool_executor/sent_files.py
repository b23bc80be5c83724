"""Foresee the memory that a write needs for the files that it sends."""

from itertools import islice

from sabar.blocks.base import Block
from sabar.blocks.bodies import StreamsFiles
from sabar.blocks.http_exchange import HttpExchange
from sabar.contracts.base import Json
from sabar.contracts.limits import Limits
from sabar.contracts.messages import Action
from sabar.contracts.values import described_file
from sabar.runtime.hosting.call_memory import STREAM_BYTES
from sabar.runtime.hosting.memory_budget import COPIES, SMALL_BYTES

_MOST_VALUES = 1000
"""A file that lies further into a large value is waited for when it is read."""


def memory_for_files(block: Block, action: Action, limits: Limits) -> int:
    if not (isinstance(block, HttpExchange) or block.connections()):
        return 0
    size = min(_size_of_files([action.settings, action.arguments]), limits.max_file_bytes)
    if size <= SMALL_BYTES:
        return 0
    streams = isinstance(block, StreamsFiles) and block.streams_files()
    return STREAM_BYTES if streams else size * COPIES


def _size_of_files(values: list[Json]) -> int:
    size = 0
    for value in values:  # It grows as it is read.
        is_map = isinstance(value, dict)
        if (isinstance(value, str) or (is_map and "file" in value)) and (
            file := described_file(value)
        ):
            size += file.size
        elif is_map or isinstance(value, list):
            values += islice(value.values() if is_map else value, _MOST_VALUES - len(values))
    return size
