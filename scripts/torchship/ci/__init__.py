"""The steps that join the other commands into the reusable workflows."""
