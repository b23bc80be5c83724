from sabar.blocks.base import MemoryResource


class Memory(MemoryResource):
    """Keeps an agent's turns from one run to the next, apart for each key."""
