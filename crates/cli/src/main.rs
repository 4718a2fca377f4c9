//! The `barlow` command.

fn main() -> std::process::ExitCode {
    barlow_cli::run(std::env::args_os()).into()
}
