"""Tables as CSV, Excel and JSON Lines. This runs in a process of its own for each file."""
