"""Building a library's docs against its wheel, and deploying sites and previews."""
