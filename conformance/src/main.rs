//! The `jagcheck` command.

fn main() -> std::process::ExitCode {
    jagcheck::cli::run(std::env::args_os()).into()
}
