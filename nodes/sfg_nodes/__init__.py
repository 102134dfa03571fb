"""The built-in nodes, one to a module."""
