"""Nodes, and what runs them in threads and processes."""
