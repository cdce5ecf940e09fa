"""Many small Parquet files against pyarrow, and the bytes that an epoch fetches over HTTP."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import unisample as us
from benchmarks.timing import Result, drain, race
from tests.files.server import serving

FILES, ROWS, BATCH = 10_000, 100, 256


def cases() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        yield _small_files(Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        yield from _over_http(Path(folder))


def _small_files(folder: Path) -> Result:
    rng, words = np.random.default_rng(0), [f"word {number}" for number in range(ROWS)]
    for number in range(FILES):
        columns = {"id": np.arange(ROWS) + number * ROWS, "x": rng.random(ROWS), "text": words}
        pq.write_table(pa.table(columns), folder / f"{number}.parquet")
    return race(
        "10,000 small Parquet files, opened and shuffled",
        lambda: drain(us.ChunkDataset(us.ParquetReader(folder), BATCH)),
        FILES * ROWS,
        "pyarrow's `read_table`, unshuffled",
        lambda: pq.read_table(folder),
        0.5,
        repeats=3,
    )


def _over_http(folder: Path) -> Iterator[Result]:
    rows, path = 128 * 1024, folder / "a.parquet"
    vectors = pa.FixedSizeListArray.from_arrays(np.random.default_rng(0).random(rows * 32), 32)
    table = pa.table({"id": np.arange(rows), "x": vectors})
    pq.write_table(table, path, row_group_size=1024, use_dictionary=False)
    footer = pq.read_metadata(path)
    with serving(folder, etags=False) as server:
        server.extra_headers = {"ETag": '"1"'}
        for work, count in {"128 row groups over HTTP": 2, "One column of them": 1}.items():
            server.sent.clear()
            reader = us.ParquetReader(f"{server.url}/a.parquet", table.column_names[:count])
            drain(data := us.ChunkDataset(reader, BATCH))
            data.state_dict()
            chunks = (footer.row_group(g).column(c) for g in range(128) for c in range(count))
            needed = footer.serialized_size + sum(chunk.total_compressed_size for chunk in chunks)
            sent = sum(server.sent)
            figures = f"{sent / 1e6:.2f} MB", "the columns and footer", f"{needed / 1e6:.2f} MB"
            yield Result(
                work, *figures, f"{sent / needed:.2f}x", "at most 1.1x", sent <= 1.1 * needed
            )
