"""What became of a case: its outcome, the judge, known failures, and the results file."""
