//! 256-bit vectors on x86-64.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;
use jagcheck_types::IndexType;

use super::floats::{Floats, floats_from_intrinsics};
use super::isa::Isa;
use super::vector::{Kernel, Lanes, Simd, read_first, write_first};

/// Proof that the processor has AVX2, FMA and F16C.
#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

impl Avx2 {
    pub fn new() -> Option<Self> {
        let detected = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        detected.then_some(Self(()))
    }
}

impl Simd for Avx2 {
    type Vector = __m256i;
    type F32 = F32x8;
    type F64 = F64x4;
    type Half = Self;
    const ISA: Isa = Isa::Avx2;

    fn run<K: Kernel>(self, kernel: K) -> K::Output {
        #[inline(never)]
        #[target_feature(enable = "avx2,fma,f16c")]
        fn enabled<K: Kernel>(simd: Avx2, kernel: K) -> K::Output {
            kernel.run(simd)
        }
        // SAFETY: `self` proves these features.
        unsafe { enabled(self, kernel) }
    }

    #[inline(always)]
    fn half(self) -> Self {
        self
    }

    #[inline(always)]
    fn select(self, places: __m256i, last: i8, first: __m256i, rest: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe {
            _mm256_blendv_epi8(first, rest, _mm256_cmpgt_epi8(places, _mm256_set1_epi8(last)))
        }
    }

    #[inline(always)]
    fn or(self, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_or_si256(a, b) }
    }

    #[inline(always)]
    fn wrapping_sub(self, lanes: IndexType, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe {
            match lanes {
                IndexType::Int32 => _mm256_sub_epi32(a, b),
                IndexType::Int64 => _mm256_sub_epi64(a, b),
            }
        }
    }

    #[inline(always)]
    fn max(self, lanes: IndexType, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe {
            match lanes {
                IndexType::Int32 => _mm256_max_epi32(a, b),
                IndexType::Int64 => _mm256_blendv_epi8(b, a, _mm256_cmpgt_epi64(a, b)),
            }
        }
    }

    #[inline(always)]
    fn load_f16(self, from: &[u16]) -> F32x8 {
        // SAFETY: `self` proves F16C.
        F32x8(unsafe { _mm256_cvtph_ps(read_first(from)) })
    }

    #[inline(always)]
    fn load_bf16(self, from: &[u16]) -> F32x8 {
        // The load fills both halves of the vector, which leaves only one shuffle to do. Each lane
        // takes two zeros, which 0x80 stands for, and then its own two bytes.
        const PLACES: [[u8; 4]; 8] = {
            let (mut places, mut lane) = ([[0; _]; _], 0);
            while lane < 8 {
                places[lane as usize] = [0x80, 0x80, 2 * lane, 2 * lane + 1];
                lane += 1;
            }
            places
        };
        // SAFETY: `self` proves AVX2.
        F32x8(cast(unsafe {
            _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(read_first(from)), cast(PLACES))
        }))
    }

    #[inline(always)]
    fn store_f16(self, F32x8(vector): F32x8, to: &mut [u16]) {
        // SAFETY: `self` proves F16C.
        write_first(unsafe { _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(vector) }, to);
    }

    #[inline(always)]
    fn store_bf16(self, F32x8(vector): F32x8, to: &mut [u16]) {
        // SAFETY: `self` proves AVX2.
        let packed = unsafe {
            let [low, high] = cast(_mm256_srli_epi32::<16>(round_to_bf16(vector)));
            _mm_packus_epi32(low, high)
        };
        write_first(packed, to);
    }

    #[inline(always)]
    fn add(self, lanes: Lanes, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2 and F16C.
        unsafe {
            match lanes {
                Lanes::I8 => _mm256_add_epi8(a, b),
                Lanes::I16 => _mm256_add_epi16(a, b),
                Lanes::I32 => _mm256_add_epi32(a, b),
                Lanes::I64 => _mm256_add_epi64(a, b),
                Lanes::F16 => add_f16(a, b),
                Lanes::BF16 => add_bf16(a, b),
                Lanes::F32 => cast(_mm256_add_ps(cast(a), cast(b))),
                Lanes::F64 => cast(_mm256_add_pd(cast(a), cast(b))),
            }
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,f16c")]
fn add_f16(a: __m256i, b: __m256i) -> __m256i {
    let (a, b): ([__m128i; 2], [__m128i; 2]) = (cast(a), cast(b));
    let sum = |half: usize| {
        let wide = _mm256_add_ps(_mm256_cvtph_ps(a[half]), _mm256_cvtph_ps(b[half]));
        _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(wide)
    };
    _mm256_set_m128i(sum(1), sum(0))
}

/// Even and odd lanes are summed apart, each in the high half of a float32.
#[inline]
#[target_feature(enable = "avx2")]
fn add_bf16(a: __m256i, b: __m256i) -> __m256i {
    let high_half = |x| _mm256_and_si256(x, _mm256_set1_epi32(-1 << 16));
    let rounded_sum = |a: __m256i, b: __m256i| round_to_bf16(_mm256_add_ps(cast(a), cast(b)));
    let even = rounded_sum(_mm256_slli_epi32::<16>(a), _mm256_slli_epi32::<16>(b));
    let odd = rounded_sum(high_half(a), high_half(b));
    _mm256_or_si256(_mm256_srli_epi32::<16>(even), high_half(odd))
}

/// Leaves each result in the high half of its lane.
#[inline]
#[target_feature(enable = "avx2")]
fn round_to_bf16(singles: __m256) -> __m256i {
    let is_odd = _mm256_and_si256(_mm256_srli_epi32::<16>(cast(singles)), _mm256_set1_epi32(1));
    _mm256_add_epi32(cast(singles), _mm256_add_epi32(is_odd, _mm256_set1_epi32(0x7fff)))
}

/// The low halves of two vectors, and the high ones.
const LOW_HALVES: i32 = 0x20;
const HIGH_HALVES: i32 = 0x31;
/// Moves the low half up, with zeros below it.
const LOW_HALF_UP: i32 = 0x08;

/// A mask of the first `count` 32-bit words.
#[inline(always)]
fn first_words(count: usize) -> [i32; 8] {
    static ONES_THEN_ZEROS: [[i32; 8]; 2] = [[-1; 8], [0; 8]];
    *ONES_THEN_ZEROS.as_flattened()[8 - count..].first_chunk().expect("eight are left")
}

// Where either operand is NaN, x86's maximum and minimum give the second. So one of the two
// orders gives the NaN, and no bit is set that neither operand has.
floats_from_intrinsics! {
    F32x8(__m256) = [f32; 8] on Avx2;
    splat(value) = _mm256_set1_ps(value);
    first_then(first, count, rest) = _mm256_blendv_ps(rest, first, cast(first_words(count)));
    unzip(a, b, is_last) = if is_last {
        (_mm256_permute2f128_ps::<LOW_HALVES>(a, b), _mm256_permute2f128_ps::<HIGH_HALVES>(a, b))
    } else {
        (_mm256_shuffle_ps::<0b10_00_10_00>(a, b), _mm256_shuffle_ps::<0b11_01_11_01>(a, b))
    };
    [
        load_few(from, count) = _mm256_maskload_ps(from, cast(first_words(count)));
        store_few(a, to, count) = _mm256_maskstore_ps(to, cast(first_words(count)), a);
        rotated(a, steps) = {
            let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            _mm256_permutevar8x32_ps(a, _mm256_add_epi32(lanes, _mm256_cvtepu8_epi32(steps)))
        };
        where_marked(a, marks, least, rest) = {
            let unmarked = _mm256_cmpgt_epi32(_mm256_set1_epi32(least), _mm256_cvtepu8_epi32(marks));
            _mm256_blendv_ps(a, rest, cast(unmarked))
        };
    ]
    impl Add::add(a, b) = _mm256_add_ps(a, b);
    impl Sub::sub(a, b) = _mm256_sub_ps(a, b);
    impl Mul::mul(a, b) = _mm256_mul_ps(a, b);
    impl Div::div(a, b) = _mm256_div_ps(a, b);
    fn mul_add(a, b, c) = _mm256_fmadd_ps(a, b, c);
    fn max(a, b) = _mm256_or_ps(_mm256_max_ps(a, b), _mm256_max_ps(b, a));
    fn min(a, b) = _mm256_or_ps(_mm256_min_ps(a, b), _mm256_min_ps(b, a));
    fn at_least(a, floor) = _mm256_max_ps(floor, a);
    fn prefix_sums(a) = {
        let pairs = _mm256_add_ps(a, cast(_mm256_slli_si256::<4>(cast(a))));
        let halves = _mm256_add_ps(pairs, cast(_mm256_slli_si256::<8>(cast(pairs))));
        let totals = _mm256_permute_ps::<0b11_11_11_11>(halves);
        _mm256_add_ps(halves, _mm256_permute2f128_ps::<LOW_HALF_UP>(totals, totals))
    };
    fn low_bits_as_exponent(a) = cast(_mm256_slli_epi32::<23>(cast(a)));
}

floats_from_intrinsics! {
    F64x4(__m256d) = [f64; 4] on Avx2;
    splat(value) = _mm256_set1_pd(value);
    first_then(first, count, rest) = _mm256_blendv_pd(rest, first, cast(first_words(2 * count)));
    unzip(a, b, is_last) = if is_last {
        (_mm256_permute2f128_pd::<LOW_HALVES>(a, b), _mm256_permute2f128_pd::<HIGH_HALVES>(a, b))
    } else {
        (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b))
    };
    [
        load_few(from, count) = _mm256_maskload_pd(from, cast(first_words(2 * count)));
        store_few(a, to, count) = _mm256_maskstore_pd(to, cast(first_words(2 * count)), a);
        // Each lane moves as two words.
        rotated(a, steps) = {
            let words = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            let steps = _mm256_slli_epi32::<1>(_mm256_cvtepu8_epi32(_mm_unpacklo_epi8(steps, steps)));
            cast(_mm256_permutevar8x32_ps(cast(a), _mm256_add_epi32(words, steps)))
        };
        where_marked(a, marks, least, rest) = {
            let unmarked = _mm256_cmpgt_epi64(_mm256_set1_epi64x(least), _mm256_cvtepu8_epi64(marks));
            _mm256_blendv_pd(a, rest, cast(unmarked))
        };
    ]
    impl Add::add(a, b) = _mm256_add_pd(a, b);
    impl Sub::sub(a, b) = _mm256_sub_pd(a, b);
    impl Mul::mul(a, b) = _mm256_mul_pd(a, b);
    impl Div::div(a, b) = _mm256_div_pd(a, b);
    fn mul_add(a, b, c) = _mm256_fmadd_pd(a, b, c);
    fn max(a, b) = _mm256_or_pd(_mm256_max_pd(a, b), _mm256_max_pd(b, a));
    fn min(a, b) = _mm256_or_pd(_mm256_min_pd(a, b), _mm256_min_pd(b, a));
    fn at_least(a, floor) = _mm256_max_pd(floor, a);
    fn prefix_sums(a) = {
        let halves = _mm256_add_pd(a, cast(_mm256_slli_si256::<8>(cast(a))));
        let totals = _mm256_permute_pd::<0b1111>(halves);
        _mm256_add_pd(halves, _mm256_permute2f128_pd::<LOW_HALF_UP>(totals, totals))
    };
    fn low_bits_as_exponent(a) = cast(_mm256_slli_epi64::<52>(cast(a)));
}
