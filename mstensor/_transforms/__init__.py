"""Functions of functions: gradients, compiling and graph mode."""
