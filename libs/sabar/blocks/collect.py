from sabar.blocks.control import CollectBlock


class Collect(CollectBlock):
    """Gathers a split's items into a list, in their order. That list is the current input."""
