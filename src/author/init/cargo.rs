//! Makes the scenarios a test target of a Cargo package, with the settings that nextest needs.

use std::fs;
use std::path::Path;

use toml::{Table, Value};

use super::toml_file::{TomlFile, lookup};
use super::{Setup, source};
use crate::trace::Fault;

const MANIFEST: &str = "Cargo.toml";
const HARNESS: &str = "tests/evals.rs";
const HARNESS_TEXT: &str = include_str!("../../../tests/evals.rs");
const TARGET: &str = "[[test]]\nname = \"evals\"\nharness = false";
const NEXTEST: &str = ".config/nextest.toml";
const NEXTEST_TEXT: &str = include_str!("../../../.config/nextest.toml");
const OVERRIDES: &str = "profile.default.overrides";
/// Dependencies of skilltest that link a C library, of which Cargo allows one version in a build.
const LINKED: [&str; 3] = ["git2", "libgit2-sys", "tree-sitter"];

pub(super) fn wire(root: &Path, setup: &mut Setup) -> Result<(), Fault> {
    let path = root.join(MANIFEST);
    if !path.exists() {
        return Ok(());
    }
    let dependency = source::dependency();
    // All of it or none: a part would leave a package whose tests do not build.
    let manifest = match extended_manifest(root, dependency.as_ref()) {
        Ok(manifest) => manifest,
        Err(reason) => {
            let source = dependency.map_or("{ git = \"URL\" }".to_owned(), |source| source.to_string());
            setup.notes.push(format!(
                "Cargo is not set up, because {reason}. `skilltest run` needs none of it. To do it by hand, add to a \
                 package's {MANIFEST}:\n\n{}\nand save as its {HARNESS}:\n\n{}\n{}",
                indented(&format!("[dev-dependencies]\nskilltest = {source}\n\n{TARGET}")),
                indented(HARNESS_TEXT),
                nextest_by_hand(),
            ));
            return Ok(());
        }
    };
    if manifest.save(&path)? {
        setup.extended.push(MANIFEST.to_owned());
        let source = manifest.get("dev-dependencies.skilltest");
        setup.notes.extend(source.map(|source| {
            let is_local = source.get("path").is_some() || source.to_string().contains("file://");
            let reach =
                if is_local { "\nOnly this machine has it there; use a remote git URL before you commit." } else { "" };
            let rust = env!("CARGO_PKG_RUST_VERSION");
            format!("The package's tests now need Rust {rust} or later, and `skilltest = {source}`.{reach}")
        }));
    }
    setup.create(root, HARNESS, HARNESS_TEXT)?;
    setup.under_cargo = true;
    nextest(root, &manifest, setup)
}

/// The manifest with what it lacked, or why it has to be left alone.
fn extended_manifest(root: &Path, dependency: Option<&Value>) -> Result<TomlFile, String> {
    let mut manifest = TomlFile::read(&root.join(MANIFEST)).map_err(|why| format!("{MANIFEST} {why}"))?;
    let text_at = |value: Option<&Value>, text: &str| value.and_then(Value::as_str) == Some(text);
    if manifest.get("package").is_none() {
        return Err(format!("{MANIFEST} is a virtual workspace, with no package of its own"));
    }
    let is_ours = || fs::read_to_string(root.join(HARNESS)).is_ok_and(|text| text.contains("skilltest::main"));
    if (root.join(HARNESS).symlink_metadata().is_ok() && !is_ours()) || root.join("tests/evals/main.rs").exists() {
        return Err("the package has another test named `evals`".to_owned());
    }
    let no_room = || format!("{MANIFEST} has an inline table where lines would have to be added");

    let tables = ["dependencies", "dev-dependencies"];
    let depends_on = |name: &str| tables.iter().any(|table| manifest.get(&format!("{table}.{name}")).is_some());
    if !depends_on("skilltest") && !text_at(manifest.get("package.name"), "skilltest") {
        let lock = fs::read_to_string(root.join("Cargo.lock")).unwrap_or_default();
        if let Some(name) = LINKED.iter().find(|name| depends_on(name) || lock.contains(&format!("name = \"{name}\"")))
        {
            return Err(format!("the package uses `{name}`, and would stop building if skilltest's version differs"));
        }
        let source = dependency.ok_or("this binary cannot tell where it was installed from")?;
        manifest.ensure("dev-dependencies", "skilltest", source).ok_or_else(no_room)?;
    }

    let is_target = |test: &&Value| text_at(test.get("name"), "evals") || text_at(test.get("path"), HARNESS);
    let target = manifest.each("test").find(is_target).cloned();
    let is_2015 = manifest.get("package.edition").is_none_or(|edition| edition.as_str() == Some("2015"));
    match target {
        Some(test)
            if test.get("harness") == Some(&Value::Boolean(false))
                && test.get("path").is_none_or(|path| path.as_str() == Some(HARNESS))
                && text_at(test.get("name"), "evals") => {}
        Some(_) => return Err(format!("{MANIFEST} has another `[[test]]` for `evals`")),
        None if is_2015 && root.join("tests").exists() && manifest.get("package.autotests").is_none() => {
            return Err("in the 2015 edition a `[[test]]` hides the other tests, unless `autotests = true`".to_owned());
        }
        None => manifest.append(TARGET).ok_or_else(no_room)?,
    }
    Ok(manifest)
}

fn nextest(root: &Path, manifest: &TomlFile, setup: &mut Setup) -> Result<(), Fault> {
    let is_workspace =
        |folder: &Path| TomlFile::read(&folder.join(MANIFEST)).is_ok_and(|file| file.get("workspace").is_some());
    if manifest.get("workspace").is_none() && root.ancestors().any(is_workspace) {
        setup.notes.push(format!("The package is part of a workspace. {}", nextest_by_hand()));
        return Ok(());
    }
    if setup.create(root, NEXTEST, NEXTEST_TEXT)? {
        return Ok(());
    }
    let path = root.join(NEXTEST);
    let extend = |mut file: TomlFile| match extend_nextest(&mut file) {
        Some(conflicts) => Ok((file, conflicts)),
        None => Err("has an inline table where lines would have to be added".to_owned()),
    };
    match TomlFile::read(&path).and_then(extend) {
        Ok((file, conflicts)) => {
            setup.extended.extend(file.save(&path)?.then(|| NEXTEST.to_owned()));
            setup.notes.extend(conflicts);
        }
        Err(why) => setup.notes.push(format!("{NEXTEST} {why}. {}", nextest_by_hand())),
    }
    Ok(())
}

/// Adds only what evals need, and gives the user's own settings that stand in the way.
fn extend_nextest(file: &mut TomlFile) -> Option<Vec<String>> {
    let mut conflicts = Vec::new();
    for (name, group) in NEXTEST_TEXT.parse::<Table>().ok()?.get("test-groups")?.as_table()?.iter().rev() {
        file.ensure("test-groups", name, group)?;
    }
    file.ensure("profile.default", "fail-fast", &Value::Boolean(false))?;
    if file.get("profile.default.fail-fast") != Some(&Value::Boolean(false)) {
        conflicts.push(format!(
            "{NEXTEST} sets `fail-fast`, so a failed eval cancels the table. Set it to false, or pass `--no-fail-fast`."
        ));
    }
    for paragraph in NEXTEST_TEXT.split("\n\n") {
        let table = paragraph.parse::<Table>().ok()?;
        let Some(filter) = lookup(&table, OVERRIDES).and_then(|list| list.get(0)?.get("filter")) else { continue };
        if file.each(OVERRIDES).all(|theirs| theirs.get("filter") != Some(filter)) {
            file.append(paragraph)?;
        }
    }
    Some(conflicts)
}

fn nextest_by_hand() -> String {
    format!("For nextest, the workspace's {NEXTEST} needs:\n\n{}", indented(NEXTEST_TEXT).trim_end())
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect()
}
