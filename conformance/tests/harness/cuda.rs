//! The calls to CUDA's driver, made to a stand-in for it that runs kernels on the processor.

#![cfg(all(feature = "cuda", target_os = "linux"))]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::thread;

use jagcheck::{ErrorKind, Framing, Limits, Nest, Padding, PoolOptions};
use jagcheck_optimized::cuda::cudarc::driver::{CudaContext, CudaStream, sys};
use jagcheck_optimized::cuda::{AnyDeviceTensor, Gpu, IndexInput, Input, Output, RaggedInput};
use jagcheck_optimized::tensor_pool::{Philox, TensorPool};
use walkdir::WalkDir;

use crate::cli::{Outcome, outcome_of};
use crate::in_crate;

/// These kernels take most of the time to compile, so a test that has no use for them drops them.
const NO_ARITHMETIC: [&str; 2] = [r#"#include "arithmetic.cuh""#, ""];

/// Each file of the kernels and the emulator, by its path within their folder.
fn kernel_sources() -> impl Iterator<Item = (PathBuf, String)> {
    let root = in_crate("../optimized/cuda");
    let files = WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    files.filter(|path| path.is_file()).map(move |path| {
        (path.strip_prefix(&root).unwrap().into(), std::fs::read_to_string(&path).unwrap())
    })
}

/// The folder of a `libcuda.so`.
struct StandIn(PathBuf);

impl StandIn {
    /// Compiles a copy of the source, with each change made to the one place that has its text.
    fn build(name: &str, changes: &[[&str; 2]]) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-in").join(name);
        let mut places = vec![0; changes.len()];
        for (file, mut text) in kernel_sources() {
            for ([right, wrong], count) in changes.iter().zip(&mut places) {
                *count += text.matches(right).count();
                text = text.replace(right, wrong);
            }
            let copy = folder.join(file);
            std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
            std::fs::write(copy, text).unwrap();
        }
        assert!(places.iter().all(|&count| count == 1), "{changes:?} match {places:?} places");
        let flags = "-std=c++17 -O1 -w -shared -fPIC -fno-strict-aliasing -fsanitize=alignment,bounds \
            -fsanitize-undefined-trap-on-error host/stand_in_driver.cpp -o libcuda.so";
        let built =
            Command::new("c++").args(flags.split_whitespace()).current_dir(&folder).status();
        assert!(built.unwrap().success());
        Self(folder)
    }

    fn jagcheck(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_jagcheck"));
        command.args(arguments.split(' ')).env("LD_LIBRARY_PATH", &self.0).current_dir(&self.0);
        command
    }
}

/// One of the counters that the stand-in keeps.
fn counter(name: &str) -> u64 {
    let symbol = format!("stand_in_{name}");
    // SAFETY: each of these functions of the stand-in takes nothing and only reads a counter.
    unsafe { sys::culib().get::<extern "C" fn() -> u64>(symbol.as_bytes()).unwrap()() }
}

#[test]
fn through_the_driver() {
    let driver = StandIn::build("correct", &[]);
    let stored = crate::stored().iter().map(|case| format!("{case}\n")).collect::<String>();
    let replayed = outcome_of(&mut driver.jagcheck("replay --backend cuda -"), &stored);
    assert_eq!(replayed.status, 0, "{}{}", replayed.out, replayed.err);
    let checked =
        outcome_of(&mut driver.jagcheck("check --backend cuda --small --cases 200 --seed 0"), "");
    assert_eq!(checked.status, 0, "{}{}", checked.out, checked.err);

    let with_memory = |bytes: &str, arguments, input| {
        outcome_of(driver.jagcheck(arguments).env("STAND_IN_DEVICE_BYTES", bytes), input)
    };
    let Outcome { status, err, .. } = with_memory("0", "check --backend cuda", "");
    assert!(status == 2 && err.contains("CUDA_ERROR_NO_DEVICE"), "{err}");
    let Outcome { status, out, .. } = with_memory("0", "check --cases 1", "");
    assert!(status == 0 && out.contains("Not run: back end cuda cannot run here"), "{out}");
    let mut without_pools = driver.jagcheck("check --backend cuda");
    let Outcome { status, err, .. } =
        outcome_of(without_pools.env("STAND_IN_WITHOUT_POOLS", "1"), "");
    assert!(status == 2 && err.contains("could not make a memory pool"), "{err}");

    let byte = |shape| format!(r#"{{"dtype":"uint8","shape":{shape},"data":[1]}}"#);
    let (signal, pad) = (byte("[1]"), byte("[]"));
    let frames = [5000, 2].map(|length| {
        let rest = r#""step":1,"pad_end":true,"axis":0"#;
        format!(r#"{{"op":"frame","args":{{"signal":{signal},"pad_value":{pad},"length":{length},{rest}}}}}"#)
    });
    let Outcome { out, .. } = with_memory("4096", "eval --backend cuda -", &frames.join("\n"));
    let (refused, served) = out.split_once('\n').unwrap();
    assert!(refused.contains("out_of_memory") && served.contains(r#""data":[1,1]"#), "{out}");

    let mut inner = Command::new(std::env::current_exe().unwrap());
    inner.args(["--ignored", "--test-threads=1", "on_a_driver"]).env("LD_LIBRARY_PATH", &driver.0);
    let Outcome { status, out, .. } = outcome_of(&mut inner, "");
    assert!(status == 0 && out.contains("15 passed"), "{out}");
}

#[test]
#[ignore = "needs a driver; `through_the_driver` runs it on the stand-in"]
fn on_a_driver_the_callers_stream_and_buffers_are_used() {
    let context = CudaContext::new(0).unwrap();
    let (stream, other) = (context.new_stream().unwrap(), context.new_stream().unwrap());
    let gpu = Gpu::on_stream(stream.clone()).unwrap();
    let values = other.clone_htod(&[9, 1, 2, 3, 4, 5, 6]).unwrap();
    let splits = stream.clone_htod(&[0_i64, 2, 2, 3]).unwrap();
    let mut out = other.clone_htod(&[7; 14]).unwrap();

    let rows = gpu.validate_splits(&[IndexInput::new(&splits)]).unwrap();
    let pairs = values.slice(1..);
    let pairs = Input::new(&[3, 2], &pairs).unwrap();
    let padding = Padding::from_tensor(&[-1, -2]);
    gpu.ragged_to_dense_into(pairs.clone(), &rows, &padding, &mut out.slice_mut(1..13)).unwrap();
    let expected = [7, 1, 2, 3, 4, -1, -2, -1, -2, 5, 6, -1, -2, 7];
    assert_eq!(other.clone_dtoh(&out).unwrap(), expected);

    let dense = gpu.ragged_to_dense(pairs.clone(), &rows, &padding).unwrap();
    assert_eq!(other.clone_dtoh(&dense.as_cuda_view().unwrap()).unwrap(), expected[1..13]);
    assert_eq!(Gpu::emulated().download(pairs).unwrap_err().kind(), ErrorKind::Device);
}

#[test]
#[ignore = "needs the stand-in driver; `through_the_driver` runs it"]
fn on_a_driver_one_gpu_serves_any_stream_of_its_context() {
    by_the_rules(|| {
        let stream = callers_stream();
        let first = Gpu::on_stream(stream.clone()).unwrap();
        let second = first.for_stream(stream.context().new_stream().unwrap()).unwrap();
        let (from, mut to) = (first.upload(&[1, 2]).unwrap(), first.upload(&[0, 0]).unwrap());
        let error = first.for_stream(callers_stream()).unwrap_err();
        assert!(error.to_string().contains("another CudaContext"), "{error}");
        drop(first);
        copy(&second, &from, &mut to);
        assert_eq!(second.download(&to).unwrap().data(), [1, 2]);
    });
}

#[test]
#[ignore = "needs the stand-in driver; `through_the_driver` runs it"]
fn on_a_driver_only_validation_waits() {
    let gpu = Gpu::new(0).unwrap();
    let waits = || counter("waits") + counter("staged_copies");
    let [outer, inner] = [&[0, 1, 2], &[0, 1, 3]].map(|it| gpu.upload(it).unwrap());
    let values = gpu.upload(&[1.0, 2.0, 3.0]).unwrap();

    let before = waits();
    let rows = gpu.validate_splits(&[IndexInput::new(&outer), IndexInput::new(&inner)]).unwrap();
    let validated = waits();
    assert_eq!(validated, before + 1);

    let dense = gpu.ragged_to_dense(&values, &rows, &Padding::new(0.5)).unwrap();
    let flat = gpu.dense_to_ragged(&dense, &rows, jagcheck::Sides::RIGHT).unwrap();
    let terms = [&values, &flat].map(|it| RaggedInput { values: it.into(), splits: &[] });
    let [old, new] =
        [gpu.add(&terms).unwrap(), dense].map(|it| Nest::Leaf(AnyDeviceTensor::from(it)));
    let options = PoolOptions { size: 1, probability: 1.0 };
    let mut pool = TensorPool::new(options, Philox::new([1, 2], [1, 3]), Limits::DEFAULT).unwrap();
    pool.query(&old).unwrap();
    let Ok(Nest::Leaf(returned)) = pool.query(&new) else { panic!("a leaf comes back") };
    assert_eq!(waits(), validated);
    assert_eq!(gpu.download(returned.view::<f64>().unwrap()).unwrap().data(), [2.0, 4.0, 6.0]);
    assert_eq!(returned.view::<f32>().unwrap_err().kind(), ErrorKind::DTypeMismatch);
}

#[test]
#[ignore = "needs the stand-in driver; `through_the_driver` runs it"]
fn on_a_driver_a_default_may_wait_unless_it_divides_16_bytes() {
    let gpu = Gpu::new(0).unwrap();
    let splits = gpu.upload(&[0, 0, 1]).unwrap();
    let rows = gpu.validate_splits(&[IndexInput::new(&splits)]).unwrap();
    let staged_copies = [&[1, 2][..], &[1, 2, 3], &[1, 2, 3, 4], &[1, 2, 3, 4, 5]].map(|default| {
        let values = gpu.upload(default).unwrap();
        let values = Input::new(&[1, default.len()], &values).unwrap();
        let before = counter("staged_copies");
        gpu.ragged_to_dense(values, &rows, &Padding::from_tensor(default)).unwrap();
        counter("staged_copies") - before
    });
    assert_eq!(staged_copies, [0, 1, 0, 1]);
}

/// Runs `work`, which must break no rule of the driver and free all that it allocates.
fn by_the_rules(work: impl FnOnce()) {
    let counters =
        || ["calls_without_context", "unordered_uses", "bytes_in_use"].map(|it| (it, counter(it)));
    let before = counters();
    work();
    assert_eq!(counters(), before);
}

/// A stream of a `CudaContext` that no `Gpu` has seen.
fn callers_stream() -> Arc<CudaStream> {
    CudaContext::new(0).unwrap().new_stream().unwrap()
}

/// Waiting for an event makes the context current, and would hide a call that does not.
fn gpus_with_and_without_events() -> [Gpu; 2] {
    let context = CudaContext::new(0).unwrap();
    // SAFETY: only one stream of this context is ever used.
    unsafe { context.disable_event_tracking() };
    [Gpu::new(0).unwrap(), Gpu::on_stream(context.default_stream()).unwrap()]
}

fn on_a_new_thread(work: impl FnOnce() + Send) {
    thread::scope(|scope| scope.spawn(work).join().unwrap());
}

/// One launch, with no allocation and no wait.
fn copy<'a>(gpu: &Gpu, from: impl Into<Input<'a, i32>>, to: impl Into<Output<'a, i32>>) {
    gpu.frame_into(from, &Framing::new(1, 1), to).unwrap();
}

macro_rules! driver_rules {
    ($(fn $name:ident() $body:block)*) => {$(
        #[test]
        #[ignore = "needs the stand-in driver; `through_the_driver` runs it"]
        fn $name() {
            by_the_rules(|| $body);
        }
    )*};
}

driver_rules! {
    fn on_a_driver_a_tensor_can_be_dropped_on_a_new_thread() {
        for gpu in gpus_with_and_without_events() {
            let tensor = gpu.upload(&[1, 2]).unwrap();
            on_a_new_thread(|| drop(tensor));
            gpu.synchronize().unwrap();
        }
    }

    fn on_a_driver_partitions_can_be_dropped_on_a_new_thread() {
        for gpu in gpus_with_and_without_events() {
            let rows = gpu.validate_splits(&[IndexInput::new(&[0, 2])]).unwrap();
            on_a_new_thread(|| drop(rows));
            gpu.synchronize().unwrap();
        }
    }

    fn on_a_driver_a_gpu_can_be_dropped_on_a_new_thread() {
        for gpu in gpus_with_and_without_events() {
            on_a_new_thread(|| drop(gpu));
        }
    }

    fn on_a_driver_a_launch_can_be_the_first_call_of_a_thread() {
        for gpu in gpus_with_and_without_events() {
            let [from, mut to] = [&[1, 2], &[0, 0]].map(|it| gpu.upload(it).unwrap());
            on_a_new_thread(|| copy(&gpu, &from, &mut to));
            assert_eq!(gpu.download(&to).unwrap().data(), [1, 2]);
        }
    }

    fn on_a_driver_another_stream_waits_for_its_buffer_to_be_written() {
        let (gpu, stream) = (Gpu::new(0).unwrap(), callers_stream());
        let (from, mut to) = (gpu.upload(&[1, 2]).unwrap(), stream.alloc_zeros(2).unwrap());
        copy(&gpu, &from, &mut to);
        assert_eq!(stream.clone_dtoh(&to).unwrap(), [1, 2]);
    }

    fn on_a_driver_another_stream_waits_for_a_result() {
        let (gpu, stream) = (Gpu::new(0).unwrap(), callers_stream());
        let from = gpu.upload(&[1, 2]).unwrap();
        let result = gpu.frame(&from, &Framing::new(1, 1)).unwrap();
        assert_eq!(stream.clone_dtoh(&result.as_cuda_view().unwrap()).unwrap(), [1, 2]);
    }

    fn on_a_driver_another_stream_waits_for_a_result_that_outlives_its_gpu() {
        let (gpu, stream) = (Gpu::new(0).unwrap(), callers_stream());
        let result = gpu.frame(&gpu.upload(&[1, 2]).unwrap(), &Framing::new(1, 1)).unwrap();
        drop(gpu);
        assert_eq!(stream.clone_dtoh(&result.as_cuda_view().unwrap()).unwrap(), [1, 2]);
    }

    fn on_a_driver_a_context_with_one_stream_is_ordered_too() {
        let gpu = Gpu::on_stream(callers_stream()).unwrap();
        let only_stream = CudaContext::new(0).unwrap().default_stream();
        let from = only_stream.clone_htod(&[1, 2]).unwrap();
        let mut to = only_stream.alloc_zeros(2).unwrap();
        copy(&gpu, &from, &mut to);
        assert_eq!(only_stream.clone_dtoh(&to).unwrap(), [1, 2]);
    }

    fn on_a_driver_an_output_is_written_after_it_is_allocated() {
        let stream = callers_stream();
        let gpu = Gpu::on_stream(stream.context().new_stream().unwrap()).unwrap();
        let from = gpu.upload(&[1, 2]).unwrap();
        // SAFETY: it is written before it is read.
        let mut to = unsafe { stream.alloc(2) }.unwrap();
        copy(&gpu, &from, &mut to);
        assert_eq!(stream.clone_dtoh(&to).unwrap(), [1, 2]);
    }

    fn on_a_driver_a_tensor_is_freed_after_all_its_readers() {
        let context = CudaContext::new(0).unwrap();
        let gpus = [(); 2].map(|()| Gpu::on_stream(context.new_stream().unwrap()).unwrap());
        let mut outs = gpus.each_ref().map(|gpu| gpu.upload(&[0, 0]).unwrap());
        let shared = gpus[1].upload(&[1, 2]).unwrap();
        for (gpu, out) in gpus.iter().zip(&mut outs) {
            copy(gpu, &shared, out);
        }
        drop(shared);
        for out in &outs {
            assert_eq!(gpus[1].download(out).unwrap().data(), [1, 2]);
        }
    }
}

#[test]
#[ignore = "needs the stand-in driver; `through_the_driver` runs it"]
fn on_a_driver_that_stands_in_a_missing_wait_is_refused() {
    // Neither context has the other's stream, so cudarc does not order the two.
    let (writer, reader) = (CudaContext::new(0).unwrap().default_stream(), callers_stream());
    let buffer = writer.clone_htod(&[1, 2]).unwrap();
    let refusal = reader.clone_dtoh(&buffer).unwrap_err();
    assert_eq!(refusal.0, sys::CUresult::CUDA_ERROR_ILLEGAL_STATE);
    reader.synchronize().unwrap();
}

macro_rules! seeded_faults {
    ($dropped:expr; $($(#[$attribute:meta])* $name:ident: $right:literal => $wrong:literal, $scope:literal, $report:literal;)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            let faulty = StandIn::build(stringify!($name), &[&[[$right, $wrong]][..], &$dropped].concat());
            let arguments = concat!("check --backend cuda --seed 0 --fail-fast ", $scope);
            let Outcome { status, out, err } = outcome_of(&mut faulty.jagcheck(arguments), "");
            assert!(status == 1 && format!("{out}{err}").contains($report), "{out}{err}");
        }
    )*};
}

seeded_faults! {
    [NO_ARITHMETIC];
    a_missing_guard_on_the_last_block_is_caught:
        "lesser(first + BLOCK_ITEMS, count)" => "first + BLOCK_ITEMS",
        "--op frame", "SIGSEGV";
    a_missing_guard_on_a_vector_load_is_caught:
        "lesser<u64>(source.bytes, 2 * VECTOR_BYTES - 1)" => "0",
        "--op ragged_to_dense", "SIGSEGV";
    a_misaligned_vector_load_is_caught:
        "(source.address + start) % VECTOR_BYTES" => "(source.address + start) % 4",
        "--op split_v", "split_v on cuda: crash";
    a_grid_one_block_short_is_caught:
        "kernel->name, blocks," => "kernel->name, blocks > 1 ? blocks - 1 : 1,",
        "--op variant_add", "variant_add on cuda: ";
    a_dependence_on_the_order_of_threads_is_caught:
        "before + sum_between(args.lengths, group * GROUP, position)"
            => "position > 0 ? load<u64>(args.out, position - 1) + args.lengths.at(position - 1) : 0",
        "--op ragged_to_dense", "ROW_LENGTHS";
    #[ignore = "each takes a compilation"]
    a_cut_left_unwritten_in_a_short_row_is_caught:
        "cut < end; cut += 4" => "cut + 4 < end; cut += 4",
        "--op dense_to_ragged", "dense_to_ragged on cuda: ";
    #[ignore = "needs 2.2 GB"]
    a_32_bit_index_is_caught:
        "+ u64(vector) * VECTOR_BYTES" => "+ int(vector * VECTOR_BYTES)",
        "--op frame --cases 0 --huge", "frame/huge";
}

seeded_faults! {
    [];
    a_missing_barrier_between_warps_is_caught:
        "__syncthreads();\n        typename Rows::State before" => "typename Rows::State before",
        "--op row_cumsum", ", but must be";
    #[ignore = "each takes a compilation"]
    a_missing_barrier_after_the_loads_is_caught:
        "mark_ends();\n        __syncthreads();" => "mark_ends();",
        "--op row_reduce", ", but must be";
    #[ignore = "each takes a compilation"]
    a_missing_barrier_before_shared_memory_is_reused_is_caught:
        "__syncthreads();\n    scan.put_back();" => "scan.put_back();",
        "--op row_softmax", ", but must be";
    #[ignore = "each takes a compilation"]
    a_barrier_that_some_threads_skip_is_caught:
        "if (has_column) load_cells();" => "if (!has_column) return;\n        load_cells();",
        "--op row_reduce", "do not reach the same barrier";
    #[ignore = "each takes a compilation"]
    a_shuffle_from_below_the_warp_is_caught:
        "if (own_lane() >= distance) own =" => "own =",
        "--op row_cumsum", ", but must be";
}
