"""Cancel or retry every run that a filter matches, as a job that any replica can finish."""
