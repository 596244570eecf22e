//! The `meshnode` program.

fn main() -> std::process::ExitCode {
    meshnode::cli::main()
}
