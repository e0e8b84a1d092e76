//! jagcheck's own implementations, as targets.

use jagcheck_optimized::{Isa, Kernels};
use jagcheck_types::{Grade, Limits, NanInMax, Result};

use crate::memory::slices::Memory;
use crate::model::answer::Answer;
use crate::model::capabilities::Capabilities;
use crate::model::case::{Case, Setup};
use crate::model::error::HarnessError;
use crate::ops;
use crate::targets::buffers::Buffers;
use crate::targets::cpu::Cpu;
use crate::targets::cuda;
use crate::targets::target::{Replay, Runtime, Target};

/// One of jagcheck's own implementations.
///
/// ```
/// use jagcheck::{Backend, Target};
///
/// assert_eq!(Backend::named("scalar")?.name(), "scalar");
/// assert!(Backend::available().len() >= 2);
/// # Ok::<(), jagcheck::HarnessError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Backend {
    name: &'static str,
    engine: Engine,
    limits: Limits,
}

#[derive(Clone, Copy, Debug)]
enum Engine {
    Reference,
    Cpu(Kernels),
    Cuda(cuda::Device),
}

impl Backend {
    /// Every back end, whether or not it can run here.
    pub const NAMES: &[&str] =
        &["reference", "scalar", "avx2", "avx512", "neon", "cuda", "cuda-host"];

    /// The back end of this name.
    ///
    /// # Errors
    /// If there is none, or it cannot run here.
    pub fn named(name: &str) -> Result<Self, HarnessError> {
        let unknown = || HarnessError::unknown("back end", name, Self::NAMES.iter().copied());
        let name = *Self::NAMES.iter().find(|&&known| known == name).ok_or_else(unknown)?;
        let unavailable = |reason: String| HarnessError::Unavailable { name, reason };
        let engine = match Isa::ALL.iter().find(|isa| isa.to_string() == name) {
            Some(&isa) => {
                Kernels::new().with_isa(isa).map(Engine::Cpu).map_err(|it| it.to_string())
            }
            None if name == "reference" => Ok(Engine::Reference),
            None => cuda::open(name).map(Engine::Cuda),
        };
        Ok(Self { name, engine: engine.map_err(unavailable)?, limits: Limits::DEFAULT })
    }

    /// Every back end that can run here, the reference first.
    pub fn available() -> Vec<Self> {
        Self::NAMES.iter().filter_map(|name| Self::named(name).ok()).collect()
    }

    /// What it is, in a few words.
    pub fn description(&self) -> &'static str {
        match self.name {
            "reference" => "the executable specification, judged by laws",
            "scalar" => "optimized kernels in portable code",
            "cuda" => "CUDA kernels on the first GPU",
            "cuda-host" => "CUDA kernels, emulated on the CPU",
            _ => "optimized kernels with vector instructions",
        }
    }

    /// Replaces [`Limits::DEFAULT`]. Give the [`Check`](crate::Check) the same ones.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    fn is_reference(&self) -> bool {
        matches!(self.engine, Engine::Reference)
    }
}

impl Target for Backend {
    fn name(&self) -> &str {
        self.name
    }

    fn answer(&mut self, case: &Case, memory: &Memory) -> Answer {
        let buffers = Buffers { limits: self.limits, memory };
        match &mut self.engine {
            Engine::Reference => case.call.reference(&self.limits).into(),
            Engine::Cpu(kernels) => {
                let Setup { threads, bytes_per_thread, .. } = case.setup;
                let mut kernels = kernels.with_limits(self.limits).with_threads(threads.into());
                // This also shrinks the blocks of arithmetic, so most cases must go without it.
                if threads > 1 {
                    kernels = kernels.with_bytes_per_thread(bytes_per_thread);
                }
                Cpu { kernels, buffers }.answer(&case.call)
            }
            Engine::Cuda(device) => device.answer(case, &buffers),
        }
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::everything(self.limits);
        capabilities.ops = ops::names().map(Into::into).collect();
        capabilities.vouches_for_ops = true;
        if !self.is_reference() {
            (capabilities.grade, capabilities.nan_in_max) = (Grade::Strict, NanInMax::Nan);
            capabilities.repeatable = true;
        }
        if let Engine::Cuda(device) = &self.engine {
            device.narrow(&mut capabilities);
        }
        capabilities
    }

    fn runtime(&mut self) -> Runtime<'_> {
        let replay = Replay::Command(["--backend".into(), self.name.into()].into());
        Runtime { replay, is_reference: self.is_reference(), ..Runtime::default() }
    }
}
