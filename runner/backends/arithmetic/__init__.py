"""Reads emitted code as steps of arithmetic, a file for each language, so that the audit can follow its sums."""
