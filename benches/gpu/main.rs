//! Times the CUDA kernels beside a device-to-device copy, after checking each result on the host.
//!
//! Usage: `jagcheck-gpu-bench FOLDER [DIVISOR]`. The folder receives the padding workloads for
//! `pytorch.py`, and the divisor makes every workload that much smaller.

mod timer;

use std::error::Error;
use std::path::PathBuf;

use fastrand::Rng;
use jagcheck_benches::{Length, geometric_4, lognormal_5, poisson, splits};
use jagcheck_optimized::cuda::cudarc::driver::CudaContext;
use jagcheck_optimized::cuda::{DeviceTensor, Gpu, IndexInput, RaggedInput};
use jagcheck_optimized::{
    Element, Framing, Indices, Kernels, Limits, Padding, RaggedView, Reduction, Sides, Tensor, bf16,
};

use self::timer::Timer;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

struct Bench {
    gpu: Gpu,
    host: Kernels,
    timer: Timer,
    folder: PathBuf,
    divisor: usize,
}

fn main() -> Result {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments.next().ok_or("usage: jagcheck-gpu-bench FOLDER [DIVISOR]")?.into();
    let divisor = arguments.next().map_or(Ok(1), |it| it.parse())?;
    let mut limits = Limits::DEFAULT;
    limits.output_bytes = 8 << 30;
    // This names the cause if there is no driver, where cudarc would panic.
    let gpu = Gpu::new(0)?.with_limits(limits);
    let timer = Timer::new(CudaContext::new(0)?.default_stream(), (512 << 20) / divisor)?;
    let host = Kernels::new().with_limits(limits).with_threads(8);
    let bench = Bench { gpu, host, timer, folder, divisor };

    bench.pad::<f32>("events", 1 << 24, &[(poisson::<3>, 8)], &[])?;
    bench.pad::<i64>("ids", 1 << 22, &[(geometric_4, 16)], &[])?;
    bench.pad::<i32>("tokens", 1 << 18, &[(lognormal_5, 512)], &[])?;
    bench.pad::<f32>("embeddings", 1 << 13, &[(|it| it.usize(1..=200), 200)], &[128])?;
    let documents: [(Length, _); _] = [(|it| it.usize(1..=32), 32), (|it| it.usize(1..=48), 48)];
    bench.pad::<i32>("documents", 1 << 17, &documents, &[])?;
    bench.pad::<f32>(
        "giant-rows",
        64,
        &[(|it| usize::from(it.u8(..16) == 0) << 21, 1 << 21)],
        &[],
    )?;
    bench.pad::<u8>("bytes-5GB", 5 << 20, &[(|it| it.usize(800..1000), 999)], &[])?;
    bench.split("qkv", 1 << 17, &[1024, 256, 256])?;
    bench.split("narrow", 1 << 24, &[4, 1, 7])?;
    bench.frame("400 by 160", 1 << 26, Framing::new(400, 160))?;
    bench.add::<f32>("2 float32", 1 << 24, 2)?;
    bench.add::<bf16>("2 bfloat16", 1 << 25, 2)?;
    bench.add::<f32>("8 float32", 1 << 22, 8)?;
    bench.over_rows("events", 1 << 24, |it| 1 + poisson::<3>(it), 1)?;
    bench.over_rows("scores", 1 << 19, |it| lognormal_5(it).min(900), 1)?;
    bench.over_rows("embeddings", 1 << 13, |it| it.usize(1..=200), 128)?;
    bench.over_rows("giant-rows", 64, |it| usize::from(it.u8(..16) == 0) << 22, 1)
}

impl Bench {
    /// Each of `levels` is the lengths of its rows, and the size to which they are padded.
    fn pad<T: Element>(
        &self,
        name: &str,
        rows: usize,
        levels: &[(Length, usize)],
        inner: &[usize],
    ) -> Result {
        let Self { gpu, host, timer, .. } = self;
        let (mut random, mut count) = (Rng::with_seed(0), rows.div_ceil(self.divisor));
        let (mut shape, mut all_splits) = (vec![count], Vec::new());
        for &(length, size) in levels {
            let level = splits(count, &mut random, length);
            count = level[count] as usize;
            shape.push(size);
            all_splits.push(level);
        }
        let values = noise::<T>(&[&[count], inner].concat(), 0)?;
        let padding = Padding::new(T::default()).with_shape([&shape, inner].concat()[..].into());
        let host_rows =
            host.validate_splits(&all_splits.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        let expected = host.ragged_to_dense(&values, &host_rows, &padding)?;

        let device_splits = all_splits
            .iter()
            .map(|it| gpu.upload(it))
            .collect::<std::result::Result<Vec<_>, _>>()?;
        let indices: Vec<_> = device_splits.iter().map(IndexInput::new).collect();
        let (flat, rows) = (gpu.upload(&values)?, gpu.validate_splits(&indices)?);
        let mut dense = gpu.ragged_to_dense(&flat, &rows, &padding)?;
        let mut gathered = gpu.dense_to_ragged(&dense, &rows, Sides::RIGHT)?;
        self.verify(name, &dense, &expected)?;
        self.verify(name, &gathered, &host.dense_to_ragged(&expected, &host_rows, Sides::RIGHT)?)?;

        let lengths = all_splits[levels.len() - 1].windows(2).map(|it| (it[1] - it[0]) as usize);
        let kept: usize = lengths.map(|length| length.min(shape[levels.len()])).sum();
        let read = kept * inner.iter().product::<usize>() * size_of::<T>()
            + all_splits.iter().map(|it| size_of_val(&it[..])).sum::<usize>();
        let moved = read + size_of_val(expected.data());
        let seconds = timer.time("pad", name, moved, || {
            gpu.ragged_to_dense_into(&flat, &rows, &padding, &mut dense)
        })?;
        timer.time("validate and pad", name, moved, || {
            gpu.ragged_to_dense_into(&flat, &gpu.validate_splits(&indices)?, &padding, &mut dense)
        })?;
        timer.time("unpad", name, read + size_of_val(values.data()), || {
            gpu.dense_to_ragged_into(&dense, &rows, Sides::RIGHT, &mut gathered)
        })?;

        for (level, splits) in all_splits.iter().enumerate() {
            std::fs::write(
                self.folder.join(format!("{name}.{level}")),
                bytemuck::cast_slice(splits),
            )?;
        }
        let (dtype, sizes) = (T::DTYPE, &shape[1..]);
        let json = format!(
            r#"{{"dtype":"{dtype}","sizes":{sizes:?},"inner":{inner:?},"seconds":{seconds}}}"#
        );
        Ok(std::fs::write(self.folder.join(format!("{name}.json")), json)?)
    }

    fn split(&self, name: &str, rows: usize, sizes: &[i64]) -> Result {
        let matrix =
            noise::<f32>(&[rows.div_ceil(self.divisor), sizes.iter().sum::<i64>() as usize], 0)?;
        let input = self.gpu.upload(&matrix)?;
        let mut pieces = self.gpu.split_v(&input, sizes, 1)?;
        for (piece, expected) in pieces.iter().zip(self.host.split_v(&matrix, sizes, 1)?) {
            self.verify(name, piece, &expected)?;
        }
        let split = || self.gpu.split_v_into(&input, sizes, 1, &mut pieces);
        self.timer.time("split", name, 2 * size_of_val(matrix.data()), split).map(drop)
    }

    fn frame(&self, name: &str, samples: usize, framing: Framing<f32>) -> Result {
        let signal = noise(&[samples.div_ceil(self.divisor)], 0)?;
        let (input, expected) = (self.gpu.upload(&signal)?, self.host.frame(&signal, &framing)?);
        let mut out = self.gpu.frame(&input, &framing)?;
        self.verify(name, &out, &expected)?;
        let moved = size_of_val(signal.data()) + size_of_val(expected.data());
        self.timer
            .time("frame", name, moved, || self.gpu.frame_into(&input, &framing, &mut out))
            .map(drop)
    }

    fn add<T: Element>(&self, name: &str, rows: usize, count: u64) -> Result {
        let Self { gpu, host, timer, .. } = self;
        let splits = splits(rows.div_ceil(self.divisor), &mut Rng::with_seed(0), poisson::<8>);
        let shape = [splits[splits.len() - 1] as usize];
        let terms = (0..count).map(|seed| noise::<T>(&shape, seed)).collect::<Result<Vec<_>>>()?;
        let host_splits = &[Indices::Int64(&splits)];
        let views = terms.iter().map(|it| RaggedView { values: it.view(), splits: host_splits });
        let expected = host.add(&views.collect::<Vec<_>>())?;

        // Each input has its own copy of the splits, so they have to be compared.
        let stored = terms.iter().map(|it| Ok((gpu.upload(it)?, gpu.upload(&splits)?)));
        let stored = stored.collect::<Result<Vec<_>>>()?;
        let indices: Vec<_> = stored.iter().map(|(_, splits)| [IndexInput::new(splits)]).collect();
        let inputs = stored
            .iter()
            .zip(&indices)
            .map(|((values, _), splits)| RaggedInput { values: values.into(), splits });
        let mut inputs: Vec<_> = inputs.collect();
        let mut out = gpu.add(&inputs)?;
        self.verify(name, &out, &expected)?;

        let moved = (inputs.len() + 1) * size_of_val(expected.data());
        let with_splits = moved + inputs.len() * size_of_val(&splits[..]);
        timer.time("check and add", name, with_splits, || gpu.add_into(&inputs, &mut out))?;
        inputs.iter_mut().for_each(|input| input.splits = &[]);
        timer.time("add", name, moved, || gpu.add_into(&inputs, &mut out)).map(drop)
    }

    /// The values are 1 or -1, so that any order gives the same sums.
    fn over_rows(&self, name: &str, rows: usize, length: Length, width: usize) -> Result {
        let Self { gpu, host, timer, .. } = self;
        let mut random = Rng::with_seed(0);
        let offsets = splits(rows.div_ceil(self.divisor), &mut random, length);
        let shape = [offsets[offsets.len() - 1] as usize, width];
        let signs = (0..shape[0] * width).map(|_| if random.bool() { 1.0_f32 } else { -1.0 });
        let values = Tensor::new(&shape, signs.collect())?;
        let (input, device_offsets) = (gpu.upload(&values)?, gpu.upload(&offsets)?);
        let rows = gpu.validate_splits(&[IndexInput::new(&device_offsets)])?;
        let (bytes, offsets) = (size_of_val(values.data()), &offsets[..]);
        let read = bytes + size_of_val(offsets);

        let mut out = gpu.row_reduce(&input, &rows, Reduction::Sum)?;
        let sums = host.row_reduce(&values, offsets, Reduction::Sum)?;
        self.verify(name, &out, &sums)?;
        timer.time("sum", name, read + size_of_val(sums.data()), || {
            gpu.row_reduce_into(&input, &rows, Reduction::Sum, &mut out)
        })?;

        let mut out = gpu.row_cumsum(&input, &rows)?;
        self.verify(name, &out, &host.row_cumsum(&values, offsets)?)?;
        timer
            .time("cumsum", name, read + bytes, || gpu.row_cumsum_into(&input, &rows, &mut out))?;

        let softmax = || gpu.row_softmax_into(&input, &rows, &mut out);
        timer.time("softmax", name, read + bytes, softmax)?;
        // The harness judges the accuracy. This only shows that the whole of the work was done.
        let (weights, expected) = (gpu.download(&out)?, host.row_softmax(&values, offsets)?);
        match weights.data().iter().zip(expected.data()).all(|(a, b)| (a - b).abs() <= 0.01 * b) {
            true => Ok(()),
            false => Err(format!("{name}: the device and the host disagree").into()),
        }
    }

    fn verify<T: Element>(
        &self,
        name: &str,
        actual: &DeviceTensor<T>,
        expected: &Tensor<T>,
    ) -> Result {
        match T::as_bytes(self.gpu.download(actual)?.data()) == T::as_bytes(expected.data()) {
            true => Ok(()),
            false => Err(format!("{name}: the device and the host disagree").into()),
        }
    }
}

/// Random bits, but never a NaN, whose sum could be any other.
fn noise<T: Element>(shape: &[usize], seed: u64) -> Result<Tensor<T>> {
    // A prime period, so that a shift by a power of two shows.
    const PERIOD: usize = 1_000_003;
    let mut random = Rng::with_seed(seed);
    let mut element = || T::from_bytes(&[(); 16].map(|()| random.u8(1..64))[..size_of::<T>()]);
    let count = shape.iter().product();
    let period: Vec<T> = (0..PERIOD.min(count)).map(|_| element().unwrap_or_default()).collect();
    let mut data = Vec::with_capacity(count);
    while data.len() < count {
        data.extend_from_slice(&period[..PERIOD.min(count - data.len())]);
    }
    Ok(Tensor::new(shape, data)?)
}
