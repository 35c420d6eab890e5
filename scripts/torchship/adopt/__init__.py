"""Getting started: init, the schema of the config, and shell completion."""
