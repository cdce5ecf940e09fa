"""Where a column of a Parquet row group lies, and how large it is once it is decoded."""

import re
from typing import Any

from unisample.files.opening import Span

_WIDTHS = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4}  # the others take 8 bytes, or a pointer
# In Thrift's compact form: field 1, the page's type, is 2; field 2 is its unpacked size.
_DICTIONARY_PAGE, _PAGE_LEAD = re.compile(rb"\x15\x04\x15([\x80-\xff]*[\0-\x7f])"), 8


def span_of(chunk: Any) -> Span:
    dictionary, data = chunk.dictionary_page_offset, chunk.data_page_offset
    return dictionary if dictionary and dictionary < data else data, chunk.total_compressed_size


def declared_size(chunk: Any, metadata: Any, leaf: int) -> int:
    """As far as the footer tells, which leaves out the text that a dictionary stands for."""
    is_fixed = (kind := chunk.physical_type) == "FIXED_LEN_BYTE_ARRAY"
    width = metadata.schema.column(leaf).length if is_fixed else _WIDTHS.get(kind, 8)
    return int(max(chunk.total_uncompressed_size, chunk.num_values * width))


def dictionary_size(source: Any, chunk: Any) -> int:
    """0 if it has none. Only the header of its first page tells, and pyarrow does not show that."""
    if not (page := _DICTIONARY_PAGE.match(source.read_at(_PAGE_LEAD, span_of(chunk)[0]))):
        return 0
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(page[1])) >> 1
