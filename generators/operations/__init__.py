"""What a GEMM can do beyond A·B: one class for each keyword-only field of a config."""
