#![no_main]

use jagcheck::fuzz::Subject;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| Subject::named("arithmetic").unwrap().run(bytes));
