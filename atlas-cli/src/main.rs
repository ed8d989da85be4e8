//! The `atlas-hook` program.

fn main() -> std::process::ExitCode {
    atlas_cli::internal::main(std::env::args_os()).into()
}
