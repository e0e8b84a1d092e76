//! Real data, as files really are.

use jagcheck::{AnyTensor, Column, DType, HarnessError, Padding, RaggedVariant, Shape, shape};
use jagcheck_optimized::{Isa, Kernels};
use sha2::{Digest, Sha256};

use crate::{check_of, in_crate, on_every_backend};

fn read(content: impl AsRef<[u8]>) -> Result<Column, HarnessError> {
    Column::read(file_of(content).path(), Some("x"))
}

fn read_unnamed(content: &str) -> Result<Column, HarnessError> {
    Column::read(file_of(content).path(), None)
}

pub fn file_of(content: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

/// The token file is not part of the project. `JAGCHECK_DATA` names its folder.
fn tokens() -> Column {
    let folder =
        std::env::var_os("JAGCHECK_DATA").map_or_else(|| in_crate("../../shared/data"), Into::into);
    let path = folder.join("python_docs_tokens.jsonl");
    assert!(path.exists(), "{} is absent: set JAGCHECK_DATA to its folder", path.display());
    Column::read(&path, Some("paragraphs")).unwrap()
}

#[test]
#[ignore = "needs python_docs_tokens.jsonl, in the folder that JAGCHECK_DATA names"]
fn padded_tokens_have_tensorflows_hashes() {
    let column = tokens();
    let (RaggedVariant { values, splits }, summary) = (column.to_variant(), column.to_string());
    assert!(summary.starts_with("79 rows, 106429 int32 values;"), "{summary}");
    let hashes = [
        (Shape::UNKNOWN, "a927460a3138601c71183243cd828707a0bb6bb97c873628430e8847e1958ac3"),
        (shape![_, 32, 64], "24687ea59defc78e12d339d7f026ebcd75017850a1444d3e9cd1534509937790"),
    ];
    let splits = splits.to_vecs();
    for kernels in Isa::ALL.iter().filter_map(|&isa| Kernels::new().with_isa(isa).ok()) {
        let rows = kernels.validate_splits(&[&splits[0], &splits[1]]).unwrap();
        for (shape, hash) in hashes.clone() {
            let dense = kernels.ragged_to_dense(
                values.view::<i32>().unwrap(),
                &rows,
                &Padding::new(0).with_shape(shape),
            );
            assert_eq!(
                hex::encode(Sha256::digest(AnyTensor::from(dense.unwrap()).as_bytes().unwrap())),
                hash
            );
        }
    }
}

#[test]
fn cases_from_a_column_conform_and_start_with_all_of_it() {
    for content in
        ["{\"x\":[[1,2],[]]}\n{\"x\":[]}\n{\"x\":[[3]]}", "{\"x\":[\"a\",\"b\"]}", "{\"x\":[]}"]
    {
        let mut check = check_of(&[], 40);
        check.data = Some(read(content).unwrap());
        on_every_backend(&check, |targets| check.run(targets)).assert_conformed();

        let mut first = None;
        let mut notes =
            crate::finding::Custom("notes", |case: &jagcheck::Case, _: &jagcheck::Memory| {
                first =
                    first.take().or(case.call.args::<jagcheck::ops::VariantZerosLike>().cloned());
                crate::finding::right(case)
            });
        let _ = check.run(&mut [&mut notes]).unwrap();
        assert_eq!(first.unwrap().input, check.data.unwrap().to_variant());
    }
}

#[test]
fn files_as_people_save_them_read_alike() {
    let clean = "{\"x\":[1,2]}\n{\"x\":[3]}\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\n \n"),
        clean.trim().into(),
        format!("\u{feff}{clean}"),
    ];
    for content in saved.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(
            read(content).unwrap().to_variant(),
            RaggedVariant::new(vec![1, 2, 3], vec![vec![0_i64, 2, 3]])
        );
    }
}

#[test]
fn the_dtype_holds_every_item_exactly() {
    let lists = [
        ("[1,-2]", DType::Int32),
        ("[1,9007199254740993]", DType::Int64),
        ("[18446744073709551615]", DType::UInt64),
        ("[1,0.5]", DType::Float64),
        ("[18446744073709551616]", DType::Float64),
        ("[NaN,-Infinity]", DType::Float64),
        ("[true]", DType::Bool),
        ("[null,\"é\"]", DType::String),
    ];
    for (list, dtype) in lists {
        assert_eq!(read(format!("{{\"x\":{list}}}")).unwrap().to_variant().values.dtype(), dtype);
    }
}

#[test]
fn a_null_row_is_empty_and_null_items_are_counted() {
    let column = read("{\"x\":null}\n{\"x\":[null,[7,null]]}").unwrap();
    assert_eq!(
        column.to_variant(),
        RaggedVariant::new(vec![7, 0], vec![vec![0_i64, 0, 2], vec![0, 0, 2]])
    );
    assert!(column.to_string().contains("(1 null, read as zero)"));
}

#[test]
fn a_bad_line_is_named() {
    let problems = [
        ("{\"x\":7}", "has 7 where a list belongs"),
        ("{\"x\":[\"a\"]}", "has \"a\" where its items are of another type"),
        ("{\"x\":[9007199254740993]}", "has 9007199254740993 where"),
        ("{\"x\":[1", "EOF"),
        ("{\"x\":[1,nil]}", "not a line of JSON: expected ident at column 10, \"il]}\""),
        ("{\"x\":[18446744073709551617]}", "has 18446744073709551617 where"),
        ("{\"x\":[-9223372036854775809]}", "no dtype holds that number exactly"),
        ("{\"x\":[1e999]}", "has 1e999 where"),
        ("{\"x\":[[1]]}", "has [1] where earlier rows have an item"),
        ("{\"x\":[{\"y\":1}]}", "name one of its fields"),
    ];
    for (line, problem) in problems {
        let message = read(format!("{{\"x\":[0.5]}}\n\n{line}")).unwrap_err().to_string();
        assert!(message.contains(":3: ") && message.contains(problem), "{message}");
    }
    let absent = read("{\"y\":[1],\"z\":{\"a\":[]}}").unwrap_err().to_string();
    assert_eq!(absent, "there is no column of lists \"x\"; there are: y, z.a");
    assert!(read("\n").unwrap_err().to_string().ends_with("has no rows"));
}

#[test]
fn the_column_need_not_be_named() {
    let expected = RaggedVariant::new(vec![1, 2], vec![vec![0_i64, 0, 2]]);
    let column = read_unnamed("{\"id\":7,\"x\":null}\n{\"id\":8,\"x\":[1,2]}").unwrap();
    assert_eq!((column.name(), column.to_variant()), (Some("x"), expected.clone()));
    let column = read_unnamed("null\r\n\r\n [1,2]").unwrap();
    assert_eq!((column.name(), column.to_variant()), (None, expected));

    let problems = [
        ("{\"x\":[1],\"y\":[2]}", "name one of its columns of lists: [\"x\", \"y\"]"),
        ("{\"x\":1}", "no column holds lists"),
        ("{\"x\":[1]}\n[2]", ":2: the line is a bare list, with no column \"x\""),
        ("[2]\n{\"x\":[1]}", ":2: the line has {\"x\":[1]} where a list belongs"),
    ];
    for (content, problem) in problems {
        let message = read_unnamed(content).unwrap_err().to_string();
        assert!(message.ends_with(problem), "{message}");
    }
}

#[test]
fn a_line_that_leaves_the_key_out_or_has_nan_for_it_is_an_empty_row() {
    let column = read("{}\n{\"x\":NaN}\n{\"y\":[7],\"x\":[NaN,Infinity]}").unwrap().to_variant();
    let values = column.values.view::<f64>().unwrap().data();
    assert_eq!(column.splits.to_vecs(), [[0, 0, 0, 2]]);
    assert!(values[0].is_nan() && values[1] == f64::INFINITY);
}

#[test]
fn fields_are_named_with_dots_through_objects_and_lists_of_them() {
    let lines = [
        r#"{"a":{"b":[1,2]}}"#,
        r#"{"a":[{"b":3,"c":"d"},{},null]}"#,
        r#"{"a":{"b":[9]},"a.b":[4],"ab":[9]}"#,
        r#"{"a":null}"#,
    ];
    let column = Column::read(file_of(lines.join("\n")).path(), Some("a.b")).unwrap();
    let expected = RaggedVariant::new(vec![1, 2, 3, 0, 0, 4], vec![vec![0_i64, 2, 5, 6, 6]]);
    assert_eq!(column.to_variant(), expected);
    for (content, name) in
        [(r#"{"a":[{"b":1}],"x":[2]}"#, "x"), ("{\"a\":[]}\n{\"a\":[{\"b\":1}]}", "a.b")]
    {
        assert_eq!(read_unnamed(content).unwrap().name(), Some(name));
    }
}

#[test]
fn one_json_array_is_not_taken_for_a_row() {
    let arrays = ["[[1,2],[3]]", "[null, [1]]\n", "[\n  [1],\n  [2]\n]", "[[1],\n[2]]"];
    for content in arrays {
        for outcome in [read(content), read_unnamed(content)] {
            assert!(outcome.unwrap_err().to_string().contains("is one JSON array"), "{content}");
        }
    }
    for (content, rows) in [("[1]", "1 rows"), ("[\"[\"]", "1 rows"), ("[[1]]\n[]", "2 rows")] {
        assert!(read_unnamed(content).unwrap().to_string().starts_with(rows));
    }
}

#[test]
fn objects_are_rows_however_they_are_laid_out() {
    let (first, second) = (r#"{"s":"],\"{\\","x":[1,2]}"#, "{\r\n  \"x\": [\r\n 3]\r\n}");
    let layouts = [
        format!("[{first},{second}]"),
        format!("\u{feff}\n[\n  {first} ,\n  {second}\n]\n\n"),
        format!("{{\n{}\n\n{second}", &first[1..]),
    ];
    let expected = RaggedVariant::new(vec![1, 2, 3], vec![vec![0_i64, 2, 3]]);
    for content in layouts {
        assert_eq!(read_unnamed(&content).unwrap().to_variant(), expected);
    }
    // It is streamed, so the limit on a line is one on an object.
    let long = format!("[{}{first}]", format!("{first}{},", " ".repeat(1 << 20)).repeat(64));
    assert!(read(long).unwrap().to_string().starts_with("65 rows, 130 int32"));

    let problems = [
        (format!("[{first}"), ":1: the file ends inside its array"),
        (format!("[{first}]\n[{first}]"), ":2: there is more after the file's array"),
        (format!("[{first},\n7]"), ":2: column \"x\" has 7 where an object belongs"),
        (
            format!("[{second}, {{\"x\":[nil]}}]"),
            ":4: not a line of JSON: expected ident at column 11",
        ),
    ];
    for (content, problem) in problems {
        let message = read(content).unwrap_err().to_string();
        assert!(message.contains(problem), "{message}");
    }
}

#[test]
fn half_a_character_matters_only_in_the_column_that_is_read() {
    for half in [&br"\ud83d"[..], br"\ude00\ud83d\n", br"\\\uD83D\ud83d\ude00", b"\xf0\x9f"] {
        let line = |x: &[u8]| [b"{\"text\":\"", half, b"\",\"x\":[\"", x, b"\"]}"].concat();
        let column = read(line(br"\ud83d\ude00 \\ud83d")).unwrap().to_variant();
        let expected = read(r#"{"x":["😀 \\ud83d"]}"#).unwrap().to_variant();
        assert_eq!(column, expected);
        assert!(read(line(half)).unwrap_err().to_string().ends_with("is not valid Unicode"));
    }
}

#[test]
fn a_message_is_short_however_many_columns_there_are() {
    let object = |key: fn(usize) -> String| {
        let rows: Vec<_> = (0..5000).map(|row| format!("\"{}\":[1]", key(row))).collect();
        format!("{{\"x\":{{{}}}}}", rows.join(","))
    };
    let (by_number, by_name) = (object(|it| it.to_string()), object(|it| format!("{it:k>500}")));
    for outcome in [read(&by_number), read_unnamed(&by_number)] {
        assert!(outcome.unwrap_err().to_string().ends_with("with orient=\"records\""));
    }
    let absent = Column::read(file_of(&by_name).path(), Some("y"));
    for outcome in [absent, read_unnamed(&by_name)] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.len() < 2000 && message.ends_with("and 4980 more"), "{message:.2000}");
    }
}

#[test]
fn another_format_is_named_with_those_that_are_read() {
    let files: [(&[u8], _); _] = [
        (b"id,x\n0,\"[1, 2]\"\n", "CSV"),
        (b"\xef\xbb\xbfname\tx\na\t[1]", "CSV"),
        (b"BZh91AY&SY\x01", "bzip2"),
        (b"\xfd7zXZ\0\0\x04", "xz"),
        (b"PK\x03\x04\x14\0", "zip"),
        (b"\x93NUMPY\x01\0", "NumPy"),
        (b"\x80\x04\x95\0", "pickle"),
        (b"Obj\x01\0", "binary"),
        (b"1 2 3", "text"),
    ];
    for (content, format) in files {
        let message = read(content).unwrap_err().to_string();
        assert!(message.contains(format) && message.contains("reads Parquet, Arrow"), "{message}");
    }
}

#[test]
fn nesting_and_lines_past_their_limits_are_refused() {
    let deep = format!("{{\"x\":{}{}}}", "[".repeat(99_999), "]".repeat(99_999));
    assert!(read(deep).unwrap_err().to_string().contains("recursion limit"));
    assert!(read(" ".repeat(64 << 20)).unwrap_err().to_string().contains(":1: the line is past"));
}

#[test]
fn a_folder_is_its_parts_in_order() {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in [
        ("b.jsonl", "[2]"),
        ("a.JSONL", "[1]"),
        ("c.jsonl", ""),
        ("info.json", "{}"),
        ("._a.jsonl", "?"),
    ] {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    let expected = RaggedVariant::new(vec![1, 2], vec![vec![0_i64, 1, 2]]);
    assert_eq!(Column::read(folder.path(), None).unwrap().to_variant(), expected);
}

#[test]
fn the_depth_and_the_dtype_are_those_of_the_whole_file() {
    // Each is long enough to be read as a batch of its own.
    let padding = " ".repeat(1 << 20);
    let lines = ["[null]", "[[null]]", "[[-1]]", "[[4294967296]]", "[[0.5]]"];
    let column = read_unnamed(&lines.join(&format!("{padding}\n"))).unwrap();
    let splits = vec![vec![0_i64, 1, 2, 3, 4, 5], vec![0, 0, 1, 2, 3, 4]];
    assert_eq!(column.to_variant(), RaggedVariant::new(vec![0.0, -1.0, 4294967296.0, 0.5], splits));
    assert!(column.to_string().starts_with("5 rows, 4 float64 values (1 null"), "{column}");
    let message = read_unnamed(&format!("[9007199254740993]{padding}\n[0.5]")).unwrap_err();
    assert!(message.to_string().contains(":2: the line has 0.5 where"), "{message}");
}

#[test]
fn a_sample_is_bounded_and_even_and_has_the_extreme_rows() {
    const ROWS: usize = 30_000;
    let extremes = [(100, "[]"), (9_000, "[-5]"), (15_000, "[NaN]"), (29_000, "[1e9]")];
    let mut lines: Vec<_> = (0..ROWS).map(|row| format!("[{row}{}]", ",1".repeat(99))).collect();
    extremes.iter().for_each(|&(row, line)| lines[row] = line.into());
    lines[20_000] = format!("[20000{}]", ",1".repeat(299_999));
    let (early, late) = lines.split_at(ROWS / 2);
    let files = [early, late].map(|it| file_of(it.join("\n")));
    let sample =
        |seed| Column::sample(&files.each_ref().map(|it| it.path().into()), None, seed).unwrap();

    let column = sample(0);
    let (RaggedVariant { values, splits }, summary) = (column.to_variant(), column.to_string());
    let values = values.view::<f64>().unwrap().data();
    let rows: Vec<_> =
        splits.to_vecs()[0].windows(2).map(|it| &values[it[0] as usize..it[1] as usize]).collect();
    assert!(summary.starts_with("30000 rows, 3299503 float64 values;"), "{summary}");
    assert!(summary.contains(&format!("a sample of {} rows", rows.len())), "{summary}");
    let odd: Vec<_> =
        rows.iter().filter(|it| it.len() != 100).map(|it| (it.len(), it.first())).collect();
    let expected = "[(0, None), (1, Some(-5.0)), (1, Some(NaN)), (300000, Some(20000.0)), (1, Some(1000000000.0))]";
    assert_eq!(format!("{odd:?}"), expected);
    let numbers: Vec<_> = rows.iter().filter(|it| it.len() == 100).map(|it| it[0]).collect();
    assert!(numbers.is_sorted() && (10_370..=(1 << 20) / 101 + 1).contains(&numbers.len()));
    // A third of them is 3,460, with a standard deviation of 39.
    for third in 0..3 {
        let count = numbers.iter().filter(|&&it| it as usize / (ROWS / 3) == third).count();
        assert!((3_260..3_660).contains(&count), "{count}");
    }
    assert!(
        sample(0).to_variant() == column.to_variant()
            && sample(1).to_variant() != column.to_variant()
    );
}
