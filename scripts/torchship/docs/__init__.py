"""Building a library's docs against its wheel."""
