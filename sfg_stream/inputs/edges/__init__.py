"""Supplied edges, from files or from the caller's own objects. docs/edges.md lists the kinds."""

from sfg_stream.inputs.edges.files import EdgeFiles
from sfg_stream.inputs.edges.reader import EdgeReader, to_edges

__all__ = ["EdgeFiles", "EdgeReader", "to_edges"]
