"""Go on with a failed run as a new run, on another version of its workflow.

The replacement's log begins with a copy of the failed run's, so it has every finished step and
call. `survey` reads that log, `fit` and `outcomes` refuse what is not safe, `takeover` makes the
copy, and `resume` makes the replacement's first move.
"""
