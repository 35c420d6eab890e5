"""Reports on the machine, for reading a failed job's log."""
