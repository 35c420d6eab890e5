"""What lets the callers of other tools switch to torchship."""
