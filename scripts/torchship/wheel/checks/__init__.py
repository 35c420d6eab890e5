"""The audit's checks. Each module has a `check` that yields findings."""
