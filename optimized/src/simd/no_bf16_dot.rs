//! What stands for AVX-512's dot product of bfloat16 on other processors.

use super::dispatch::Supported;
use super::vector::Kernel;

#[derive(Clone, Copy, Debug)]
pub enum Bf16Dot {}

impl Bf16Dot {
    pub fn where_quick(_: Supported) -> Option<Self> {
        None
    }

    pub fn run<K: Kernel>(self, _: K) -> K::Output {
        match self {}
    }

    pub fn add_products<S, V>(self, _: S, _: V, _: V, _: V) -> V {
        match self {}
    }
}
