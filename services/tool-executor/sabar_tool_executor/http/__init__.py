"""Send blocks' HTTP requests."""
