#![no_main]

use jagcheck::fuzz::Subject;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| Subject::named("ragged_to_dense").unwrap().run(bytes));
