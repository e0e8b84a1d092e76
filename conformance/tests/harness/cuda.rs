//! The calls to CUDA's driver, made to a stand-in for it that runs kernels on the processor.

#![cfg(all(feature = "cuda", target_os = "linux"))]

use std::path::Path;
use std::process::Command;

use jagcheck::{ErrorKind, Limits, Nest, Padding, PoolOptions};
use jagcheck_optimized::cuda::cudarc::driver::{CudaContext, sys};
use jagcheck_optimized::cuda::{AnyDeviceTensor, Gpu, IndexInput, Input, RaggedInput};
use jagcheck_optimized::tensor_pool::{Philox, TensorPool};

use crate::cli::{Outcome, outcome_of};
use crate::in_crate;

/// The folder of a `libcuda.so`.
struct StandIn(std::path::PathBuf);

impl StandIn {
    /// Compiles a copy of the source, in which one piece of text may be replaced by another.
    fn build(name: &str, change: Option<[&str; 2]>) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-in").join(name);
        let mut changes = 0;
        for part in ["", "host"] {
            std::fs::create_dir_all(folder.join(part)).unwrap();
            let entries = in_crate("../optimized/cuda").join(part).read_dir().unwrap();
            for path in entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
                let mut text = std::fs::read_to_string(&path).unwrap();
                if let Some([right, wrong]) = change {
                    changes += text.matches(right).count();
                    text = text.replace(right, wrong);
                }
                std::fs::write(folder.join(part).join(path.file_name().unwrap()), text).unwrap();
            }
        }
        assert_eq!(changes, usize::from(change.is_some()), "{change:?}");
        let flags = "-std=c++17 -O1 -w -shared -fPIC -fno-strict-aliasing -fsanitize=alignment \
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

#[test]
fn through_the_driver() {
    let driver = StandIn::build("correct", None);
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
    assert!(status == 0 && out.contains("2 passed"), "{out}");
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
fn on_a_driver_only_validation_waits() {
    let gpu = Gpu::new(0).unwrap();
    // SAFETY: the stand-in has this function, which takes nothing and only reads a counter.
    let waits =
        || unsafe { sys::culib().get::<extern "C" fn() -> u64>(b"stand_in_waits").unwrap()() };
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

macro_rules! seeded_faults {
    ($($(#[$attribute:meta])* $name:ident: $right:literal => $wrong:literal, $scope:literal, $report:literal;)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            let faulty = StandIn::build(stringify!($name), Some([$right, $wrong]));
            let arguments = concat!("check --backend cuda --seed 0 --fail-fast ", $scope);
            let Outcome { status, out, err } = outcome_of(&mut faulty.jagcheck(arguments), "");
            assert!(status == 1 && format!("{out}{err}").contains($report), "{out}{err}");
        }
    )*};
}

seeded_faults! {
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
    #[ignore = "needs 2.2 GB"]
    a_32_bit_index_is_caught:
        "+ u64(vector) * VECTOR_BYTES" => "+ int(vector * VECTOR_BYTES)",
        "--op frame --cases 0 --huge", "frame/huge";
}
