"""Programs that run inside the environment under test."""
