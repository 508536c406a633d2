//! skilltest's own docs and layout.

use std::fs;
use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TextMergeStream};

use crate::support::Project;

fn files(folder: &str, extension: &str) -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let found = walkdir::WalkDir::new(root.join(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    let found = found.filter(|path| path.extension().is_some_and(|found| found == extension));
    found
        .map(|path| (path.strip_prefix(root).unwrap().display().to_string(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn pages() -> Vec<(String, String)> {
    [files("docs", "md"), files("README.md", "md")].concat()
}

/// An example is a scenario, whole or in part, unless its first line is a comment that names another file.
#[test]
fn every_yaml_example_in_the_docs_parses() {
    let mut examples = 0;
    for (page, text) in pages() {
        let events: Vec<Event<'_>> = TextMergeStream::new(Parser::new(&text)).collect();
        for pair in events.windows(2) {
            let [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), Event::Text(example)] = pair else {
                continue;
            };
            if &**language != "yaml" {
                continue;
            }
            examples += 1;
            serde_yaml::from_str::<serde_yaml::Value>(example).unwrap_or_else(|error| panic!("{page}: {error}"));
            if example.starts_with("# .github/") {
                continue;
            }
            let is_settings = example.starts_with("# .config/skilltest.yaml") || example.starts_with("hosts:");
            let project = Project::new();
            // As defaults, an example is decoded in full, and need not be whole or have its files at hand.
            project.write(if is_settings { ".config/skilltest.yaml" } else { "evals/_defaults.yaml" }, example);
            let listed = project.write("evals/lock.yaml", "contract: { lock: { files: x, has: x } }").skilltest("list");
            assert_eq!(listed.code, Some(0), "{page}: {}", listed.text());
        }
    }
    assert!(examples >= 10, "{examples}");
}

#[test]
fn every_link_in_the_docs_leads_to_a_file() {
    for (page, text) in pages() {
        for event in Parser::new(&text) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event else { continue };
            let target = dest_url.split('#').next().unwrap();
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(&page).with_file_name(target);
            assert!(target.starts_with("http") || path.exists(), "{page}: {dest_url}");
        }
    }
}

#[test]
fn a_module_uses_only_those_before_it() {
    let order = ["trace", "suite", "stage", "host", "store", "grade", "stats", "run", "report", "author", "harness"];
    for (at, module) in order.iter().enumerate() {
        for (file, text) in files(&format!("src/{module}"), "rs") {
            let used = order[at + 1..].iter().find(|later| text.contains(&format!("crate::{later}")));
            assert_eq!(used, None, "{file}");
        }
    }
}
