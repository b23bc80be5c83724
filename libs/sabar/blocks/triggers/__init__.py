"""The base classes of triggers. Each one says which part of Sabar starts the runs."""
