"""Works out the commands of a shell script from its text. Nothing is ever run."""

from generators.importers.shell.script import expand_script
from generators.importers.shell.words import UNKNOWN

__all__ = ["UNKNOWN", "expand_script"]
