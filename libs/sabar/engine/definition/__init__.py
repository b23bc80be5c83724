"""Read a workflow file, and turn it into a plan that can run.

`source.py` parses YAML or JSON. Begin with `plan.py`, which builds each node's block and, through
`layout.py`, puts the nodes in order.
"""
