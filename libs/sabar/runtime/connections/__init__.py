"""Connection kinds at work: their registry, their network access and their pooled clients."""
