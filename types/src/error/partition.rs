/// What is wrong with one level of row partitions. It completes a sentence such as
/// "level 1 row splits …".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant and fields")]
pub enum PartitionFault {
    #[error("are empty, but must start with 0")]
    Empty,
    #[error("start at {first}, not 0")]
    NonZeroStart { first: i64 },
    #[error("decrease at index {index}: {before} then {after}")]
    Decreasing { index: usize, before: i64, after: i64 },
    #[error("cannot be negative: {value} at index {index}")]
    Negative { index: usize, value: i64 },
    #[error("sum past int64")]
    Overflow,
    #[error("cover {covered} items, but there are {items} below")]
    Coverage { covered: usize, items: usize },
    #[error("name row {row}, but the row count is {rows}")]
    NoSuchRow { row: i64, rows: usize },
    #[error("need a level or FIRST_DIM_SIZE above them to give the row count")]
    NoRowCount,
    #[error("cannot sit directly above VALUE_ROWIDS: neither gives the number of items between")]
    StartsAboveRowIds,
    #[error("can only be the first partition")]
    NotFirst,
    #[error("must be one number, not {count}")]
    NotOneNumber { count: usize },
    #[error("is {declared}, but the next level's row count is {rows}")]
    RowCount { declared: usize, rows: usize },
}
