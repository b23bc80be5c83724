"""Run a workflow on a table's row with simulated writes, and score it.

Such a run is a trial: begin with `trials.py`. `scoring.py` scores it while it runs, `scorecard.py`
reads the scores from its log, and `estimates.py` totals them over the rows.
"""
