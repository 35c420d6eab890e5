"""Finishing and auditing wheels. Nothing here runs a wheel's code."""
