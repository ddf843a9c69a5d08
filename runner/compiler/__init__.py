"""From MLIR to modules: batches, the cache, the decisions and the audit. Uses only the `iree-compile` binary."""
