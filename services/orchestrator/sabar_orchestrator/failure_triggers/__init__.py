"""Start the workflows whose `run_failed` trigger watches a run that has failed."""
