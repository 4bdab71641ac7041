"""Standard errors, tests, intervals and the summary table."""
