"""Files in, files out: a module for each format."""

from nullsight_core.formats.base import MAX_SAMPLES, Loaded
from nullsight_core.formats.files import check_writable, read, replacing, write
from nullsight_core.formats.names import FORMATS, extension_of, format_of, split_key
from nullsight_core.formats.spec import load_arrays, parse_spec, read_spec

__all__ = [
    "FORMATS",
    "MAX_SAMPLES",
    "Loaded",
    "check_writable",
    "extension_of",
    "format_of",
    "load_arrays",
    "parse_spec",
    "read",
    "read_spec",
    "replacing",
    "split_key",
    "write",
]
