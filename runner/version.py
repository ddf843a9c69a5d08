"""The build reads the version from here, since asking the installed metadata would slow every start."""

VERSION = "0.2.0"
