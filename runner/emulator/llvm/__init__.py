"""Reads the textual LLVM IR that IREE hands to the AMDGPU and NVPTX back ends."""
