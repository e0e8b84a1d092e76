#![no_main]

use jagcheck::fuzz::Drawn;
use jagcheck::{Case, Limits, Registry};

libfuzzer_sys::fuzz_target!(|case: Drawn<Case>| {
    let line = case.0.to_string();
    assert_eq!(Registry::default().parse_case(&line, &Limits::DEFAULT).unwrap().to_string(), line);
});
