"""The one pipeline: select jobs, plan batches, then build, execute and judge each. Every command uses it."""
