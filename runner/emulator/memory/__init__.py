"""Global, shared and private memory, and the checks on every access to it."""
