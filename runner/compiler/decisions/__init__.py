"""Reads what the compiler decided for each dispatch, out of the dumps of the compile that made the module."""
