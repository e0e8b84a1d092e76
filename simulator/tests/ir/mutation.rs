//! IR that is nearly right, for a test and for the fuzz target.

use std::cell::Cell;
use std::sync::Arc;

use jagcheck_simulator::{Argument, Host, Kernel, Launch, Pointer, Result};

/// What Triton 3.8 makes of a kernel with most kinds of op.
pub const SAMPLE: &str = include_str!("sample.mlir");

/// The sample, with a word or a line copied over another for each five bytes.
pub fn mutated(edits: &[u8]) -> String {
    let mut text = SAMPLE.to_owned();
    for &[kind, a, b, c, d] in edits.as_chunks().0.iter().take(8) {
        let ends_part = |letter: char| match kind % 4 {
            0 => letter == '\n',
            1 => letter == ' ',
            _ => !letter.is_ascii_alphanumeric() || kind % 4 == 3 && letter == 'x',
        };
        let mut parts: Vec<_> = text.split_inclusive(ends_part).collect();
        let [target, source] =
            [[a, b], [c, d]].map(|it| usize::from(u16::from_le_bytes(it)) % parts.len());
        // One with the same ending is likelier to parse there.
        let ending = parts[target].chars().next_back();
        parts[target] =
            parts[source..].iter().find(|it| it.chars().next_back() == ending).unwrap_or(&"");
        text = parts.concat();
    }
    text
}

/// Parses it and launches it as the sample is launched, for a moment.
pub fn run(text: &str) -> Result<()> {
    struct Silent;
    impl Host<'_> for Silent {}
    #[repr(align(16))]
    struct Aligned([u8; 4096]);

    let kernel = &Arc::new(Kernel::parse(text, &mut |frames| format!("{frames:?}"))?);
    let mut memory = [Aligned([0; 4096]), Aligned([0; 4096])];
    let [floats, counters] = memory.each_mut().map(|bytes| {
        Argument::Pointer(Pointer {
            storage: Cell::from_mut(&mut bytes.0[..]).as_slice_of_cells(),
            offset: 0,
            elements: 1,
        })
    });
    let arguments = &[floats, counters, Argument::Integer(16), Argument::Float(0.5)];
    Launch {
        kernel,
        grid: [2, 1, 1],
        arguments,
        order: 2,
        resident: 8,
        is_cut_short: true,
        has_margins: true,
    }
    .run(&mut Silent)
    .map(drop)
}
