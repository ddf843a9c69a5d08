"""The one pipeline: select jobs, plan batches, then build, execute and judge each. Every front end uses it."""
