//! The sandbox's private home, and the variables that point each tool to what it needs.

use std::{collections::BTreeMap, env, ffi::OsString, fs, io, path::Path};

use super::toolchains::{CARGO, NPM, READ_IN_PLACE};
use crate::file::symlink;

/// The caller's variables that are passed on. They choose toolchains, and hold no secret.
#[rustfmt::skip]
const PASSED_ON: &[&str] = &[
    "PATH", "LANG", "TZ", "USER", "VIRTUAL_ENV", "CONDA_PREFIX", "NODE_PATH", "JAVA_HOME",
    "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "RBENV_VERSION",
];

/// Variables that keep tools offline, and make them skip settings that they could not read.
const FIXED: &[(&str, &str)] = &[
    ("CARGO_NET_OFFLINE", "true"),
    ("npm_config_offline", "true"),
    ("npm_config_update_notifier", "false"),
    ("GOPROXY", "off"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("PIP_CONFIG_FILE", "/dev/null"),
];

/// Makes the private `home`, and returns the command's whole environment.
pub(super) fn prepare(home: &Path) -> io::Result<BTreeMap<String, OsString>> {
    let temporary = home.join("tmp");
    fs::create_dir_all(&temporary)?;
    prepare_cargo(&home.join(".cargo"))?;
    if let Some(cache) = NPM.folder() {
        link_part(&cache, &home.join(".npm"), "_cacache/content-v2")?;
    }

    let mut variables = BTreeMap::new();
    for name in PASSED_ON {
        if let Some(value) = env::var_os(name) {
            variables.insert((*name).to_owned(), value);
        }
    }
    for (name, value) in FIXED {
        variables.insert((*name).to_owned(), value.into());
    }
    for installer in READ_IN_PLACE {
        if let Some(folder) = installer.folder() {
            variables.insert(installer.variable.to_owned(), folder.into());
        }
    }
    variables.insert("HOME".to_owned(), home.into());
    variables.insert("TMPDIR".to_owned(), temporary.into());
    variables.insert("npm_config_globalconfig".to_owned(), home.join("npmrc").into());
    Ok(variables)
}

/// Cargo writes locks and unpacks crates in its home. So it gets one of its own, with links to
/// what the user has downloaded.
fn prepare_cargo(private: &Path) -> io::Result<()> {
    let Some(real) = CARGO.folder() else { return Ok(()) };
    for part in ["registry/index", "registry/cache", "git/db"] {
        link_part(&real, private, part)?;
    }
    let settings = fs::read_to_string(real.join("config.toml"))
        .or_else(|_| fs::read_to_string(real.join("config")))
        .unwrap_or_default();
    fs::create_dir_all(private)?;
    fs::write(private.join("config.toml"), without_credentials(&settings))
}

/// Links `part` of the `real` folder into the `private` one, if that part exists.
fn link_part(real: &Path, private: &Path, part: &str) -> io::Result<()> {
    if !real.join(part).exists() {
        return Ok(());
    }
    let link = private.join(part);
    fs::create_dir_all(link.parent().unwrap_or(private))?;
    symlink(real.join(part), link)
}

/// Keeps only the Cargo `settings` that say where crates come from and how they are linked.
fn without_credentials(settings: &str) -> String {
    const KEPT: [(&str, &[&str]); 3] = [
        ("source", &["replace-with", "registry", "git", "branch", "tag", "rev"]),
        ("registries", &["index"]),
        ("target", &["linker", "rustflags"]),
    ];
    let has_password = |value: &toml::Value| {
        value.as_str().is_some_and(|url| url.contains("http") && url.contains('@'))
    };
    let mut all: toml::Table = settings.parse().unwrap_or_default();
    let mut kept = toml::Table::new();
    for (section, keys) in KEPT {
        let Some(toml::Value::Table(mut entries)) = all.remove(section) else { continue };
        entries.retain(|_, entry| entry.is_table());
        for entry in entries.iter_mut().filter_map(|(_, entry)| entry.as_table_mut()) {
            entry.retain(|key, value| keys.contains(&key) && !has_password(value));
        }
        kept.insert(section.to_owned(), entries.into());
    }
    kept.to_string()
}

#[test]
fn cargo_keeps_its_mirror_and_loses_its_tokens() {
    let kept = without_credentials(
        r#"
        source.crates-io.replace-with = "work"
        registries.work = { index = "sparse+https://crates.example/", token = "canary" }
        registries.old.index = "https://me:canary@crates.example/"
        registry.token = "canary"
        env.KEY = "canary"
        "#,
    );
    assert!(kept.contains("replace-with") && kept.contains("sparse+https://crates.example/"));
    assert!(!kept.contains("canary"), "{kept}");
}
