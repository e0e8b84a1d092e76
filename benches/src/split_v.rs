//! Splitting the columns of a matrix.

use jagcheck_optimized::TensorView;

use crate::{Judge, Target, every_kernels, noise};

pub fn hold(judge: &mut dyn Judge) {
    for (scale, suffix) in [(1, ""), (10, " x10")] {
        contest(judge, &format!("split qkv{suffix}"), scale << 11, [1024, 256, 256]);
        contest(judge, &format!("split narrow{suffix}"), scale << 18, [4, 1, 7]);
    }
}

fn contest(judge: &mut dyn Judge, name: &str, rows: usize, widths: [usize; 3]) {
    if !judge.wants(name) {
        return;
    }
    let (shape, sizes) = ([rows, widths.iter().sum()], &widths.map(|width| width as i64));
    let values = noise::<f32>(rows * shape[1]);
    let matrix = TensorView::new(&shape, &values).unwrap();
    let plain_loop = |out: &mut [f32]| {
        let mut outs = pieces(out, rows, widths);
        for (row, mut from) in values.chunks_exact(shape[1]).enumerate() {
            for (out, width) in outs.iter_mut().zip(std::hint::black_box(widths)) {
                out[row * width..][..width].copy_from_slice(from.split_off(..width).unwrap());
            }
        }
    };
    let target = Target::new(values.len(), plain_loop);
    let mut entries = vec![target.memcpy(), target.entry("plain loop", plain_loop)];
    entries.extend(every_kernels().map(|(name, kernels)| {
        target.entry(&name, move |out| {
            kernels.split_v_into(matrix, sizes, 1, &mut pieces(out, rows, widths)).unwrap()
        })
    }));
    judge.time(name, entries);
}

fn pieces(mut out: &mut [f32], rows: usize, widths: [usize; 3]) -> [&mut [f32]; 3] {
    widths.map(|width| out.split_off_mut(..rows * width).unwrap())
}
