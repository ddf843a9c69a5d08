"""Executes CUDA and ROCm modules on the CPU, and checks what a GPU would hide. It knows nothing of GEMMs.

`program.py` is the way in. `docs/emulation.md` has a map of the rest.
"""
