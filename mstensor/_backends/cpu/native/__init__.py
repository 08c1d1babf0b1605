"""Vectorised, threaded kernels that LLVM compiles for this processor. They need the `native` extra."""
