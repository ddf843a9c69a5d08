"""Tables of shapes. People edit these, so a bad cell is an error and not a skip."""
