"""Reads the code that the compiler emitted, and says whether it keeps the promised precision."""
