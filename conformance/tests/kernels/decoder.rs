//! Corners of protobuf that the generator of encodings does not reach.

use jagcheck_optimized::{Kernels, Limits, RaggedVariant};

/// Whether the decoders, which must agree, accept these bytes.
fn is_decoded(bytes: &[u8]) -> bool {
    let decoded = Kernels::new().variant_decode(bytes).ok();
    assert_eq!(decoded, jagcheck_reference::variant::decode(bytes, &Limits::DEFAULT).ok());
    decoded.is_some()
}

/// Whether they accept a valid encoding that has these further fields.
fn is_read(fields: &[u8]) -> bool {
    let variant = RaggedVariant::new(vec![1], vec![vec![0_i64, 1]]);
    is_decoded(&[&Kernels::new().variant_encode(&variant).unwrap(), fields].concat())
}

/// A short field that holds `content`.
fn within(key: u8, content: &[u8]) -> Vec<u8> {
    [&[key, content.len() as u8], content].concat()
}

#[test]
fn an_encoded_shape_must_not_say_that_its_rank_is_unknown() {
    assert!(is_read(&[0x12, 2, 0x18, 0]) && !is_read(&[0x12, 2, 0x18, 1]));
}

#[test]
fn an_unpacked_float_must_have_the_width_of_its_field() {
    let two_float32s = |float: &[u8]| {
        let values = within(0x1a, &[&[8, 1, 0x12, 4, 0x12, 2, 8, 2], float].concat());
        let element = [within(0x0a, RaggedVariant::TYPE_NAME.as_bytes()), values].concat();
        [&[8, 21, 0x12, 0][..], &within(0x7a, &element)].concat()
    };
    assert!(is_decoded(&two_float32s(&[0x2d, 0, 0, 0, 0])));
    assert!(!is_decoded(&two_float32s(&[0x29, 0, 0, 0, 0, 0, 0, 0, 0])));
}

#[test]
fn any_varint_but_0_is_true() {
    let values = within(0x1a, &[8, 10, 0x12, 4, 0x12, 2, 8, 3, 0x58, 2, 0x58, 0x80, 2, 0x58, 0]);
    let element = [within(0x0a, RaggedVariant::TYPE_NAME.as_bytes()), values].concat();
    let bytes = [&[8, 21, 0x12, 0][..], &within(0x7a, &element)].concat();
    assert!(is_decoded(&bytes));
    let decoded = Kernels::new().variant_decode(&bytes).unwrap();
    assert_eq!(decoded.values, vec![true, true, false].into());
}

#[test]
fn groups_in_an_encoding_must_match_and_nest_at_most_100_deep() {
    // The keys that begin and end a group in field 15 of a shape, or field 14 of a tensor.
    let groups = |depth, begin: u8| [vec![begin; depth], vec![begin + 1; depth]].concat();
    assert!(is_read(&groups(100, 0x73)) && !is_read(&groups(101, 0x73)));
    let in_shape = |depth| [&[0x12, 2 * depth as u8, 1][..], &groups(depth, 0x7b)].concat();
    assert!(is_read(&in_shape(99)) && !is_read(&in_shape(100)));
    assert!(!is_read(&[0x73, 0x7c, 0x74]));
}
