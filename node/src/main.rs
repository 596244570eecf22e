//! The `meshnode` program.

fn main() {
    meshnode_platform::sandbox::launch_if_asked();
    meshnode::cli::main()
}
