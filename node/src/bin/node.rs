//! The `meshnode` program, under the name `node`.

fn main() {
    meshnode_platform::sandbox::launch_if_asked();
    meshnode::cli::main()
}
