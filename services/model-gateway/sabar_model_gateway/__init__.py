"""The only caller of model providers."""
