"""A run's state machine: messages become facts, facts fold into state, state gives commands."""
