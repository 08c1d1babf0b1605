"""What the Makefile and the wheel's build run."""
