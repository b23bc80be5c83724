"""Users: signing in, joining organisations, and their administration."""
