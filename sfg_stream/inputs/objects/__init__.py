"""The user's own objects, from files or from Python. docs/objects.md lists the forms."""

from sfg_stream.inputs.objects.files import ObjectFiles
from sfg_stream.inputs.objects.reader import ObjectReader

__all__ = ["ObjectFiles", "ObjectReader"]
