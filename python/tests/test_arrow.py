import subprocess
import sys

import numpy as np
import plain
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from jagcheck import to_dense

FILES = {
    "list_columns": ["int64_list", "utf8_list"],
    "nested_lists.snappy": ["a"],
    "null_list": ["emptylist"],
    "nullable.impala": ["int_array", "int_array_Array", "nested_struct.b"],
    "old_list_structure": ["a"],
    "repeated_primitive_no_list": [
        "Int32_list",
        "String_list",
        "group_of_lists.Int32_list_in_group",
        "group_of_lists.String_list_in_group",
    ],
}


def check(path, *arguments):
    command = [sys.executable, "-m", "jagcheck", "check", "--cases=4", "--data", path, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("file", "name"), [(file, name) for file in FILES for name in FILES[file]])
def test_parquet_columns_are_what_pyarrow_says(data, file, name):
    path = data / f"parquet-testing/{file}.parquet"
    column = pq.read_table(path).flatten()[name]
    rows, rank = column.to_pylist(), str(column.type).count("list<")
    default = "?" if "string" in str(column.type) else -1
    expected = plain.padded(rows, plain.natural_shape(rows, rank), default)
    for values in [column, pl.Series(column), rows]:
        assert to_dense(values, default=default, null_items="default").tolist() == expected

    items, run = plain.levels(rows, rank)[-1], check(path, "--column", name)
    assert run.returncode == 0 and f": {len(rows)} rows, {len(items)} " in run.stdout, run
    assert (f"({items.count(None)} null" in run.stdout) == (None in items)


def test_a_list_of_maps_is_refused_by_name(data):
    path = data / "parquet-testing/nullable.impala.parquet"
    with pytest.raises(TypeError, match="Map"):
        to_dense(pq.read_table(path)["int_Map_Array"])
    run = check(path, "--column", "int_Map_Array")
    assert run.returncode == 2 and '"int_Map_Array"' in run.stderr and "Map(" in run.stderr


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)


WRITERS = {
    **{
        f"parquet-{codec}": lambda table, path, codec=codec: pq.write_table(
            table, path, compression=codec, row_group_size=2
        )
        for codec in ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]
    },
    **{
        f"feather-{codec}": lambda table, path, codec=codec: pa.feather.write_feather(
            table, path, compression=codec
        )
        for codec in ["uncompressed", "lz4", "zstd"]
    },
    "stream": write_stream,
    "polars-parquet": lambda table, path: pl.DataFrame(table).write_parquet(path),
    "polars-ipc": lambda table, path: pl.DataFrame(table).write_ipc(path),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_the_command_reads_files_as_people_write_them(writer, tmp_path):
    path = tmp_path / "rows"
    WRITERS[writer](pa.table({"id": [1, 2, 3], "x": [["a", None], None, ["b"]]}), str(path))
    run = check(path)
    assert run.returncode == 0 and 'Read "x"' in run.stdout, run
    assert "3 rows, 3 string values (1 null, read as zero)" in run.stdout
    assert 'no column of lists "y"; there are: x' in check(path, "--column=y").stderr
    path.write_bytes(path.read_bytes()[:-30])
    run = check(path)
    assert run.returncode == 2 and run.stderr.startswith(f"error: {path}: "), run


def test_a_null_row_hides_what_it_spans():
    items = pa.array([0, 1, 2, None, 4, 5, 6])
    lists = pa.ListArray.from_arrays([1, 2, 6, 7], items, mask=pa.array([False, True, False]))
    assert to_dense(lists, default=-1).tolist() == [[1], [-1], [6]]


def test_a_null_item_names_its_row_among_all_chunks():
    column = pa.chunked_array([[[[1]], []], [[[2]], [[], [3, None]]]])
    with pytest.raises(ValueError, match="row 3 holds a null item"):
        to_dense(column, shape=(1, 1, 1))
    dense, mask = to_dense(column, default=9, null_items="default", return_mask=True)
    assert dense[3].tolist() == [[9, 9], [3, 9]] and mask[3, 1].all()


def test_fixed_size_lists_inside_a_list_are_inner_axes():
    vectors = pa.array(
        [[[0, 0]], [[1, 2], None], [[3, 4]]], pa.large_list(pa.list_(pa.float32(), 2))
    )[1:]
    dense, lengths = to_dense(vectors, default=[8, 9], pad_side="left", return_lengths=True)
    assert dense.tolist() == [[[1, 2], [8, 9]], [[8, 9], [3, 4]]] and lengths.tolist() == [2, 1]
    fixed = pa.array([[0, 0], [1, 2], None], pa.list_(pa.int8(), 2))[1:]
    assert to_dense(fixed, shape=(None, 3)).tolist() == [[1, 2, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("item_type", "item", "zero"),
    [
        (pa.bool_(), True, False),
        (pa.float16(), np.float16(1), 0),
        (pa.uint64(), 2**64 - 1, 0),
        (pa.string_view(), "é" * 20, ""),
        (pa.large_string(), "a", ""),
        (pa.binary(), b"\xff", b""),
        (pa.binary(2), b"ab", b""),
    ],
)
def test_item_types(item_type, item, zero):
    lists = pa.array([[item] * 3, [item], []], pa.list_(item_type))[1:]
    assert to_dense(lists).tolist() == [[item], [zero]]


def test_a_column_with_no_chunks():
    dense = to_dense(pa.chunked_array([], pa.list_(pa.int8())), shape=(1, 2), default=3)
    assert (dense.dtype, dense.tolist()) == ("int8", [[3, 3]])


def summary(*arguments):
    run = check(*arguments)
    assert run.returncode == 0, run
    return run.stdout.splitlines()[0].split(": ", 1)[1]


@pytest.mark.parametrize("writer", ["parquet-zstd", "feather-lz4", "stream", "polars-parquet"])
def test_the_command_reads_a_field_of_lists_of_structs(writer, tmp_path):
    box = {"name": "a", "more": {"id": 1, "corner": [1.5, 2.5]}}
    table = pa.table({"id": [1, 2, 3], "boxes": [[box, None, box], None, [{"name": "b"}]]})
    WRITERS[writer](table, path := str(tmp_path / "rows"))
    assert summary(path, "--column=boxes.more.id").startswith("3 rows, 4 int64 values (2 null")
    assert summary(path, "--column=boxes.more.corner").endswith("1 has 4 rows, the longest 2")
    assert '["boxes.name", "boxes.more.id", "boxes.more.corner"]' in check(path).stderr


def test_the_command_decodes_categories_and_tensors(tmp_path):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((3, 2, 2), "f4"))
    tags = pa.array(["a", "b", "a"]).dictionary_encode()
    columns = {"x": tensors, "tags": tags}
    table = pa.table({it: pa.ListArray.from_arrays([0, 2, 3], columns[it]) for it in columns})
    pq.write_table(table, path := tmp_path / "rows")
    assert summary(path, "--column=tags").startswith("2 rows, 3 string values;")
    assert summary(path, "--column=x").startswith("2 rows, 3 float32 values;")


def test_the_parts_of_a_folder_must_agree(tmp_path):
    for name, rows in [("a=1/0.parquet", [[], None]), ("a=2/part-0", [[0.5]]), ("_old/0", [[1]])]:
        (tmp_path / name).parent.mkdir()
        pq.write_table(pa.table({"x": rows}), tmp_path / name)
    for name in ["_SUCCESS", "README.md", "dataset_info.json"]:
        (tmp_path / name).write_text("{}")
    assert summary(tmp_path).startswith("3 rows, 1 float64 values;")
    assert "not what the files before it do" in check(tmp_path, tmp_path / "_old/0").stderr
    (tmp_path / "cut.parquet").touch()
    assert "cut.parquet: it is neither Parquet nor Arrow" in check(tmp_path).stderr


def test_a_parquet_page_that_fails_its_checksum_is_refused(tmp_path):
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table({"x": [["rightly"]]}), path := tmp_path / "rows", **options)
    assert summary(path).startswith("1 rows")
    path.write_bytes(path.read_bytes().replace(b"rightly", b"wrongly"))
    run = check(path)
    assert run.returncode == 2 and "checksum" in run.stderr, run


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_the_command_reads_compressed_json_lines_to_their_end(codec, tmp_path):
    member, path = (
        pa.compress(b'{"x": [NaN, 1]}\n{}\n' * 99, codec, asbytes=True),
        tmp_path / "rows",
    )
    path.write_bytes(member * 2)
    assert summary(path).startswith("396 rows, 396 float64 values;")
    path.write_bytes((member * 2)[:-5])
    run = check(path)
    assert run.returncode == 2 and run.stderr.startswith(f"error: {path}:"), run
