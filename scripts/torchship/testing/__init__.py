"""Installs wheels in a clean environment, and tests them away from their sources."""
