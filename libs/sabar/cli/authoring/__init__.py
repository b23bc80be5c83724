"""Commands that write workflows and what they use: connections, documents and tables."""
