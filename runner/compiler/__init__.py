"""From MLIR to modules: batches, the cache and the audit. Uses only the `iree-compile` binary."""
