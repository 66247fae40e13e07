"""Writes the Parquet fixtures beside this script. Needs numpy, pandas, polars and pyarrow.

Every file holds 12 rows of 5 dimensions, whose values count from 0 to 59.
"""

import os

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

os.chdir(os.path.dirname(os.path.abspath(__file__)))
ROWS = np.arange(60).reshape(12, 5)


def fixed(dtype):
    return pa.FixedSizeListArray.from_arrays(pa.array(ROWS.astype(dtype).ravel()), 5)


def arrow(name, columns, **options):
    pq.write_table(pa.table(columns), f"pyarrow-{name}.parquet", store_schema=False, **options)


floats = fixed("f4").cast(pa.list_(pa.float32()))
arrow("groups", {"id": range(12), "emb": floats}, row_group_size=5)
arrow("float16", {"emb": fixed("f2")}, compression="zstd")
arrow("uint8", {"emb": fixed("u1")}, compression="gzip", use_compliant_nested_type=False)
arrow("int8", {"emb": fixed("i1")}, use_dictionary=False, data_page_version="2.0")
arrow("split", {"emb": floats}, use_dictionary=False, use_byte_stream_split=True, write_page_checksum=True)
arrow(
    "columns",
    {
        "title": ["a"] * 12,
        "tokens": [[1, 2]] * 12,
        "boxes": [[[1.0]]] * 12,
        "image": [[1.0, 2.0]] * 12,
        "text": pa.StructArray.from_arrays([pa.array(range(12)), floats], ["model", "emb"]),
    },
    write_statistics=False,
)
pd.DataFrame({"title": ["a"] * 12, "emb": list(ROWS.astype("f8"))}).to_parquet("pandas-double.parquet")
pl.DataFrame({"emb": ROWS.astype("f4")}).write_parquet("polars-array.parquet")
