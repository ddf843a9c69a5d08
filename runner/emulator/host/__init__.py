"""Interprets a module's host code, which allocates buffers and launches kernels, as IREE's runtime would."""
