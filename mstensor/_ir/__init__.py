"""What ops and back ends share: nodes, tasks, the device interface and modes."""
