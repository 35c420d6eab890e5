"""Naming one commit of torch, and building torch at that commit."""
