"""Tables of shapes. People edit these, so a bad cell is an error and not a skip."""

from generators.importers.tables.headers import find_header
from generators.importers.tables.reader import read_tables

__all__ = ["find_header", "read_tables"]
