"""Deploying built docs, their versions and previews, to a git branch or a bucket."""
