"""One file per back end, with all that sets it apart. No code elsewhere asks for a back end by name."""
