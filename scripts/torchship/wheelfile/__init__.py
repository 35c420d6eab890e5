"""Reading and writing the wheel archive, whatever system its binaries are for."""
