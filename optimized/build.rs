//! Compiles the CUDA kernels for the processor, if the emulator is wanted.

fn main() {
    println!("cargo::rerun-if-changed=cuda");
    #[cfg(feature = "cuda-host")]
    {
        let mut build = cc::Build::new();
        build
            .file("cuda/host/launch.cpp")
            .cpp(true)
            .cpp_link_stdlib(None)
            .std("c++17")
            .opt_level(2);
        build.flags(["-fno-exceptions", "-fno-strict-aliasing", "-Wno-unknown-pragmas"]);
        // A GPU faults on a misaligned access, or one past its shared memory, so the emulator must too.
        build.flags(["-fsanitize=alignment,bounds", "-fsanitize-undefined-trap-on-error"]);
        if std::env::var("CARGO_CFG_SANITIZE").is_ok_and(|it| it.contains("address")) {
            build.flag("-fsanitize=address");
        }
        build.compile("jagcheck_emulator");
    }
}
