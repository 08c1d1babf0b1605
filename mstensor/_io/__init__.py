"""Files, printing and shared memory."""
