//! 512-bit vectors on x86-64.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;
use jagcheck_types::IndexType;

use super::avx2::Avx2;
use super::floats::{Floats, floats_from_intrinsics};
use super::isa::Isa;
use super::vector::{Kernel, Lanes, Simd, read_first, write_first};

/// Proof that the processor has AVX-512 F and BW.
#[derive(Clone, Copy, Debug)]
pub struct Avx512(Avx2);

impl Avx512 {
    pub fn new() -> Option<Self> {
        let detected = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw");
        Avx2::new().filter(|_| detected).map(Self)
    }
}

impl Simd for Avx512 {
    type Vector = __m512i;
    type F32 = F32x16;
    type F64 = F64x8;
    type Half = Avx2;
    const ISA: Isa = Isa::Avx512;
    const REGISTERS: usize = 32;

    fn run<K: Kernel>(self, kernel: K) -> K::Output {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512bw")]
        fn enabled<K: Kernel>(simd: Avx512, kernel: K) -> K::Output {
            kernel.run(simd)
        }
        // SAFETY: `self` proves both features.
        unsafe { enabled(self, kernel) }
    }

    #[inline(always)]
    fn half(self) -> Avx2 {
        self.0
    }

    #[inline(always)]
    fn select(self, places: __m512i, last: i8, first: __m512i, rest: __m512i) -> __m512i {
        // SAFETY: `self` proves AVX-512 F and BW.
        unsafe {
            _mm512_mask_blend_epi8(
                _mm512_cmpgt_epi8_mask(places, _mm512_set1_epi8(last)),
                first,
                rest,
            )
        }
    }

    #[inline(always)]
    fn or(self, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `self` proves AVX-512 F.
        unsafe { _mm512_or_si512(a, b) }
    }

    #[inline(always)]
    fn wrapping_sub(self, lanes: IndexType, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `self` proves AVX-512 F.
        unsafe {
            match lanes {
                IndexType::Int32 => _mm512_sub_epi32(a, b),
                IndexType::Int64 => _mm512_sub_epi64(a, b),
            }
        }
    }

    #[inline(always)]
    fn max(self, lanes: IndexType, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `self` proves AVX-512 F.
        unsafe {
            match lanes {
                IndexType::Int32 => _mm512_max_epi32(a, b),
                IndexType::Int64 => _mm512_max_epi64(a, b),
            }
        }
    }

    #[inline(always)]
    fn load_f16(self, from: &[u16]) -> F32x16 {
        // SAFETY: `self` proves AVX-512 F.
        F32x16(unsafe { _mm512_cvtph_ps(read_first(from)) })
    }

    #[inline(always)]
    fn load_bf16(self, from: &[u16]) -> F32x16 {
        // SAFETY: `self` proves AVX-512 F.
        F32x16(cast(unsafe { _mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(read_first(from))) }))
    }

    #[inline(always)]
    fn store_f16(self, F32x16(vector): F32x16, to: &mut [u16]) {
        // SAFETY: `self` proves AVX-512 F.
        write_first(unsafe { _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(vector) }, to);
    }

    #[inline(always)]
    fn store_bf16(self, F32x16(vector): F32x16, to: &mut [u16]) {
        // SAFETY: `self` proves AVX-512 F.
        write_first(
            unsafe { _mm512_cvtepi32_epi16(_mm512_srli_epi32::<16>(round_to_bf16(vector))) },
            to,
        );
    }

    #[inline(always)]
    fn add(self, lanes: Lanes, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `self` proves AVX-512 F and BW.
        unsafe {
            match lanes {
                Lanes::I8 => _mm512_add_epi8(a, b),
                Lanes::I16 => _mm512_add_epi16(a, b),
                Lanes::I32 => _mm512_add_epi32(a, b),
                Lanes::I64 => _mm512_add_epi64(a, b),
                Lanes::F16 => add_f16(a, b),
                Lanes::BF16 => add_bf16(a, b),
                Lanes::F32 => cast(_mm512_add_ps(cast(a), cast(b))),
                Lanes::F64 => cast(_mm512_add_pd(cast(a), cast(b))),
            }
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn add_f16(a: __m512i, b: __m512i) -> __m512i {
    let (a, b): ([__m256i; 2], [__m256i; 2]) = (cast(a), cast(b));
    let sum = |half: usize| {
        let wide = _mm512_add_ps(_mm512_cvtph_ps(a[half]), _mm512_cvtph_ps(b[half]));
        _mm512_cvtps_ph::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(wide)
    };
    _mm512_inserti64x4::<1>(_mm512_castsi256_si512(sum(0)), sum(1))
}

/// Even and odd lanes are summed apart, each in the high half of a float32. The processor's own
/// conversion to bfloat16 is no use: it flushes subnormals to zero.
#[inline]
#[target_feature(enable = "avx512f")]
fn add_bf16(a: __m512i, b: __m512i) -> __m512i {
    let high_half = |x| _mm512_and_si512(x, _mm512_set1_epi32(-1 << 16));
    let rounded_sum = |a: __m512i, b: __m512i| round_to_bf16(_mm512_add_ps(cast(a), cast(b)));
    let even = rounded_sum(_mm512_slli_epi32::<16>(a), _mm512_slli_epi32::<16>(b));
    let odd = rounded_sum(high_half(a), high_half(b));
    _mm512_or_si512(_mm512_srli_epi32::<16>(even), high_half(odd))
}

/// Leaves each result in the high half of its lane.
#[inline]
#[target_feature(enable = "avx512f")]
fn round_to_bf16(singles: __m512) -> __m512i {
    let is_odd = _mm512_and_si512(_mm512_srli_epi32::<16>(cast(singles)), _mm512_set1_epi32(1));
    _mm512_add_epi32(cast(singles), _mm512_add_epi32(is_odd, _mm512_set1_epi32(0x7fff)))
}

/// A mask of the first `count` lanes, of up to 16. A table is quicker than a shift and a move.
#[inline(always)]
fn first_lanes(count: usize) -> __mmask16 {
    static MASKS: [u16; 32] = {
        let (mut masks, mut count) = ([u16::MAX; _], 0);
        while count < 16 {
            masks[count] = (1 << count) - 1;
            count += 1;
        }
        masks
    };
    MASKS[count % MASKS.len()]
}

// Where either operand is NaN, x86's maximum and minimum give the second.
floats_from_intrinsics! {
    F32x16(__m512) = [f32; 16] on Avx512;
    splat(value) = _mm512_set1_ps(value);
    first_then(first, count, rest) = _mm512_mask_blend_ps(first_lanes(count), rest, first);
    unzip(a, b, _) = {
        let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
        let odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
        (_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, odd, b))
    };
    [
        load_few(from, count) = _mm512_maskz_loadu_ps(first_lanes(count), from);
        store_few(a, to, count) = _mm512_mask_storeu_ps(to, first_lanes(count), a);
        rotated(a, steps) = {
            let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            _mm512_permutexvar_ps(_mm512_add_epi32(lanes, _mm512_cvtepu8_epi32(steps)), a)
        };
        where_marked(a, marks, least, rest) = {
            let marked = _mm512_cmpge_epi32_mask(_mm512_cvtepu8_epi32(marks), _mm512_set1_epi32(least));
            _mm512_mask_blend_ps(marked, rest, a)
        };
    ]
    impl Add::add(a, b) = _mm512_add_ps(a, b);
    impl Sub::sub(a, b) = _mm512_sub_ps(a, b);
    impl Mul::mul(a, b) = _mm512_mul_ps(a, b);
    impl Div::div(a, b) = _mm512_div_ps(a, b);
    fn mul_add(a, b, c) = _mm512_fmadd_ps(a, b, c);
    fn max(a, b) = _mm512_mask_max_ps(a, _mm512_cmp_ps_mask::<_CMP_ORD_Q>(a, a), a, b);
    fn min(a, b) = _mm512_mask_min_ps(a, _mm512_cmp_ps_mask::<_CMP_ORD_Q>(a, a), a, b);
    fn at_least(a, floor) = _mm512_max_ps(floor, a);
    fn prefix_sums(a) = {
        let zero = _mm512_setzero_si512();
        let a = _mm512_add_ps(a, cast(_mm512_alignr_epi32::<15>(cast(a), zero)));
        let a = _mm512_add_ps(a, cast(_mm512_alignr_epi32::<14>(cast(a), zero)));
        let a = _mm512_add_ps(a, cast(_mm512_alignr_epi32::<12>(cast(a), zero)));
        _mm512_add_ps(a, cast(_mm512_alignr_epi32::<8>(cast(a), zero)))
    };
    fn low_bits_as_exponent(a) = cast(_mm512_slli_epi32::<23>(cast(a)));
}

floats_from_intrinsics! {
    F64x8(__m512d) = [f64; 8] on Avx512;
    splat(value) = _mm512_set1_pd(value);
    first_then(first, count, rest) = _mm512_mask_blend_pd(first_lanes(count) as u8, rest, first);
    unzip(a, b, _) = {
        let even = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14);
        let odd = _mm512_add_epi64(even, _mm512_set1_epi64(1));
        (_mm512_permutex2var_pd(a, even, b), _mm512_permutex2var_pd(a, odd, b))
    };
    [
        load_few(from, count) = _mm512_maskz_loadu_pd(first_lanes(count) as u8, from);
        store_few(a, to, count) = _mm512_mask_storeu_pd(to, first_lanes(count) as u8, a);
        rotated(a, steps) = {
            let lanes = _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7);
            _mm512_permutexvar_pd(_mm512_add_epi64(lanes, _mm512_cvtepu8_epi64(steps)), a)
        };
        where_marked(a, marks, least, rest) = {
            let marked = _mm512_cmpge_epi64_mask(_mm512_cvtepu8_epi64(marks), _mm512_set1_epi64(least));
            _mm512_mask_blend_pd(marked, rest, a)
        };
    ]
    impl Add::add(a, b) = _mm512_add_pd(a, b);
    impl Sub::sub(a, b) = _mm512_sub_pd(a, b);
    impl Mul::mul(a, b) = _mm512_mul_pd(a, b);
    impl Div::div(a, b) = _mm512_div_pd(a, b);
    fn mul_add(a, b, c) = _mm512_fmadd_pd(a, b, c);
    fn max(a, b) = _mm512_mask_max_pd(a, _mm512_cmp_pd_mask::<_CMP_ORD_Q>(a, a), a, b);
    fn min(a, b) = _mm512_mask_min_pd(a, _mm512_cmp_pd_mask::<_CMP_ORD_Q>(a, a), a, b);
    fn at_least(a, floor) = _mm512_max_pd(floor, a);
    fn prefix_sums(a) = {
        let zero = _mm512_setzero_si512();
        let a = _mm512_add_pd(a, cast(_mm512_alignr_epi64::<7>(cast(a), zero)));
        let a = _mm512_add_pd(a, cast(_mm512_alignr_epi64::<6>(cast(a), zero)));
        _mm512_add_pd(a, cast(_mm512_alignr_epi64::<4>(cast(a), zero)))
    };
    fn low_bits_as_exponent(a) = cast(_mm512_slli_epi64::<52>(cast(a)));
}
