"""The command line: parses, calls one function and reports."""
