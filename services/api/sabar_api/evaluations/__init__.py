"""Starting, reading and comparing evaluations."""
