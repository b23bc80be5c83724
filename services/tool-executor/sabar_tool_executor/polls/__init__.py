"""Run poll triggers: `poller` decides when, and `poll` makes one poll and starts its runs."""
