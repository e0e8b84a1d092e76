//! The simulator's parser, and then the simulator on whatever it accepts.

#![no_main]

#[path = "../../simulator/tests/ir/mutation.rs"]
mod mutation;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Random text seldom gets past the first line, so the bytes also edit a real module.
    _ = mutation::run(&String::from_utf8_lossy(bytes));
    _ = mutation::run(&mutation::mutated(bytes));
});
