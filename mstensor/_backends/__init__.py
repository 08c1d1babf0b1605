"""The devices that hold values and run kernels."""
