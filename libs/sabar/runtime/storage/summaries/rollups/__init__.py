"""The figures of runs, added up ahead of time, so that the overview reads few documents."""
