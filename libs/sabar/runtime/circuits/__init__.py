"""Hold back the calls of a connection that is down or rate limited, and probe it."""
