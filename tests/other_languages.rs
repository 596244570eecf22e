//! The official MCP clients, an OpenAPI validator, and meshnode's own Python package and dashboard.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::json;

use crate::{
    http::answer,
    outside,
    running::eventually,
    world::{BINARY, Ran, World},
};

pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Runs the client `name`, which remembers and searches on one device by stdio and then on another by HTTP.
fn drives_both_transports(program: &Path, name: &str, script: &str) -> serde_json::Value {
    let world = World::new();
    let (laptop, desktop) = world.pair();
    let run = |device: &crate::world::Device, args: [&str; 3]| {
        let seen =
            Ran::of(device.outside(program).arg(source(script)).args(args), b"").expect(0).json();
        assert_eq!(
            json!([seen["tools"][0], seen["tools"][1], seen["is_error"]]),
            json!(["remember", "search", true])
        );
        for (part, text) in
            [("instructions", "`remember`"), ("brief", args[0]), ("prompt", "derived_from")]
        {
            assert!(seen[part].as_str().unwrap().contains(text), "{seen}");
        }
        let id = seen["saved"]["id"].as_str().unwrap();
        assert_eq!(device.json(&["history", id])[0]["written_by"], format!("mcp:{name}"));
        seen
    };
    run(&laptop, ["The boiler is a BX-20417", BINARY, "mcp"]);
    laptop.ok(&["sync"]);
    let (site, token) = (desktop.serve(), desktop.token(&[name]));
    eventually(&[&desktop], || desktop.texts().len() == 1);
    let seen = run(&desktop, ["Its fuse is 3 A", &format!("{}/mcp", site.url), &token]);
    assert_eq!(seen["found"]["results"][0]["text"], "The boiler is a BX-20417");
    seen
}

#[test]
fn the_official_typescript_client_works() {
    let Some(node) = outside::program("node") else { return };
    if !source("tests/clients/node_modules").is_dir() {
        return outside::skip("the packages of tests/clients are not installed");
    }
    drives_both_transports(&node, "typescript", "tests/clients/typescript.mjs");
}

#[test]
fn the_official_python_client_works_without_initialize() {
    let Some(python) = outside::python_with("mcp, httpx2") else { return };
    let seen = drives_both_transports(&python, "python", "tests/clients/python.py");
    assert_eq!(seen["protocol"], "2026-07-28");
}

#[test]
fn the_openapi_document_is_valid() {
    let Some(python) = outside::python_with("openapi_spec_validator") else { return };
    let world = World::new();
    let laptop = world.founder("laptop");
    let document = answer(200, laptop.serve().get("/openapi.json", &laptop.token(&["reader"])));
    let args = ["-m", "openapi_spec_validator", world.file("openapi.json", document.to_string())];
    assert!(Ran::of(laptop.outside(python).args(args), b"").expect(0).out.contains("OK"));
}

/// Runs a `program` that prints what a client expects of each operation, and checks that.
fn check_declared_types(program: &Path, args: &[PathBuf]) {
    let world = World::new();
    let laptop = world.founder("laptop");
    let schemas = laptop.serve().schemas(&laptop.token(&["reader"]));
    let mut command = laptop.outside(program);
    command.env("PYTHONPATH", source("python")).env("PYTHONDONTWRITEBYTECODE", "1").args(args);
    let expected = Ran::of(&mut command, b"").expect(0).json();
    assert!(expected["search"]["items"]["properties"]["text"].is_object(), "{expected}");
    assert_eq!(schemas.check_client(&expected), [""; 0]);
}

#[test]
fn the_python_package_s_types_match_the_schemas() {
    let Some(python) = outside::python_with("typing") else { return };
    check_declared_types(&python, &[source("tests/clients/python_types.py")]);
}

#[test]
fn the_dashboard_s_types_match_the_schemas() {
    let Some(node) = outside::program("node") else { return };
    // CI checks the dashboard's code against its types with the same compiler.
    let typescript = "simulations/peers/node_modules/typescript";
    if !source(typescript).is_dir() {
        return outside::skip("the packages of simulations/peers are not installed");
    }
    let args =
        ["tests/clients/dashboard-types.mjs", typescript, "crates/daemon/dashboard/types.d.ts"];
    check_declared_types(&node, &args.map(source));
}

#[test]
fn the_python_package_passes_its_tests() {
    let Some(python) = outside::python_with("unittest") else { return };
    let world = World::new();
    let homes = world.device("homes");
    fs::create_dir(&homes.home).unwrap();
    let mut command = homes.outside(python);
    command.env("PATH", Path::new(BINARY).parent().unwrap()).env("PYTHONPATH", source("python"));
    command.args(["-B", "-m", "unittest", "discover", "-s"]).arg(source("python/tests"));
    assert!(!Ran::of(&mut command, b"").expect(0).err.contains("Ran 0 tests"));
}
