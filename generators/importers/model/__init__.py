"""The GEMMs of a model in MLIR or ONNX, as IREE lowers it.

`reader` starts `worker` in a process of its own, which alone loads IREE. There, `lowering` turns the file
into linalg, `snapshot` copies that into the plain values of `program`, and `gemms` reads those.
"""
