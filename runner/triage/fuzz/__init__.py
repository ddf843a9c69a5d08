"""The fuzzer: it draws cases, screens them for what the compiler decides, checks the new ones, and reduces failures."""
