#![no_main]

use jagcheck::fuzz::Subject;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| Subject::named("tensor_pool").unwrap().run(bytes));
