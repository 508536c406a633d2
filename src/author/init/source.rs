//! Where this copy of skilltest came from, as a Cargo dependency.

use std::path::Path;

use toml::{Table, Value};

use super::toml_file::TomlFile;

/// `None` where nothing on this machine tells, as for a binary that was copied here.
pub(super) fn dependency() -> Option<Value> {
    let entries = installed().or_else(checkout)?;
    Some(Value::Table(entries.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect::<Table>()))
}

type Entries = Vec<(&'static str, String)>;

/// `cargo install` lists what it installed, and from where, beside its `bin` folder.
fn installed() -> Option<Entries> {
    let binary = std::env::current_exe().ok()?.canonicalize().ok()?;
    let list = TomlFile::read(&binary.parent()?.with_file_name(".crates.toml")).ok()?;
    let prefix = concat!("skilltest ", env!("CARGO_PKG_VERSION"), " (");
    let source = list.get("v1")?.as_table()?.keys().find_map(|key| key.strip_prefix(prefix)?.strip_suffix(')'))?;
    if source == "registry+https://github.com/rust-lang/crates.io-index" {
        return Some(vec![("version", env!("CARGO_PKG_VERSION").to_owned())]);
    }
    let (url, commit) = source.strip_prefix("git+")?.rsplit_once('#')?;
    let url = url.split('?').next()?;
    // A token in the address must not reach a file that gets committed.
    let has_login = url.starts_with("http") && url.split('/').nth(2)?.contains('@');
    (!has_login).then(|| vec![("git", url.to_owned()), ("rev", commit.to_owned())])
}

/// The folder that it was built from, unless that is gone, or is in one of Cargo's caches, which are not for keeps.
fn checkout() -> Option<Entries> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manifest = TomlFile::read(&folder.join("Cargo.toml")).ok()?;
    (manifest.get("package.name")?.as_str() == Some("skilltest") && !folder.join(".cargo-ok").exists())
        .then(|| vec![("path", folder.display().to_string())])
}
