"""Finding one exact torch, installing it, and telling which one is installed."""
