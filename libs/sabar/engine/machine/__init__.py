"""A run's state machine: a message gives facts, facts fold into state, and state gives commands.

Read `state.py` and `calls.py` for the types, then `handle_message` in `handlers.py`. It records
facts through a `Transition`, `fold.py` applies them, and `commands.py` builds what to send.
`views.py` and `history.py` show a run to people.
"""
