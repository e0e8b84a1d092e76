//! Cutting audio into overlapping windows.

use jagcheck_optimized::Framing;

use crate::{Judge, Target, every_kernels, noise};

pub fn hold(judge: &mut dyn Judge) {
    for (length, step) in [(400, 160), (8, 3)] {
        let name = format!("frame {length} by {step}");
        if !judge.wants(&name) {
            continue;
        }
        let (signal, framing) = (&noise::<f32>(1 << 20), &Framing::new(length, step));
        let windows = || signal.windows(length).step_by(step);
        let plain_loop = |out: &mut [f32]| {
            out.chunks_exact_mut(length)
                .zip(windows())
                .for_each(|(to, from)| to.copy_from_slice(from));
        };
        let target = Target::new(windows().count() * length, plain_loop);
        let mut entries = vec![target.memcpy(), target.entry("plain loop", plain_loop)];
        entries.extend(every_kernels().map(|(name, kernels)| {
            target.entry(&name, move |out| kernels.frame_into(signal, framing, out).unwrap())
        }));
        judge.time(&name, entries);
    }
}
