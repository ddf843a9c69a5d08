"""What every other part stands on: processes, scratch space, output files, and where IREE is installed."""
