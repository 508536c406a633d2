//! Files that the author will keep and edit: tidy YAML, saved without replacing anything.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use serde_json::Value;

use crate::suite::slug;
use crate::trace::Fault;

/// A scenario file's name, without its extension. The loader passes over `case.yaml`, so that is none.
pub(super) fn scenario_stem(name: &str) -> Option<String> {
    Some(slug(name)).filter(|stem| !matches!(stem.as_str(), "" | "case"))
}

/// Writes a file and its folders. `false` where something is already at that path, which is then left as it is.
pub(crate) fn save_new(path: &Path, bytes: impl AsRef<[u8]>) -> Result<bool, Fault> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(Fault::io("create", folder))?;
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        file => {
            file.and_then(|mut file| file.write_all(bytes.as_ref())).map(|()| true).map_err(Fault::io("write", path))
        }
    }
}

/// Block style as people write it, which `serde_yaml` cannot be asked for: indented lists, and `|` for several lines.
pub(crate) fn to_yaml(value: &Value) -> String {
    block(value, "").unwrap_or_else(|| scalar(value, "  "))
}

/// The lines of a map or a list that is not empty.
fn block(value: &Value, indent: &str) -> Option<String> {
    let inner = format!("{indent}  ");
    let entry = |(key, value): (&String, &Value)| match block(value, &inner) {
        Some(lines) => format!("{indent}{}:\n{lines}", one_line(key)),
        None => format!("{indent}{}: {}", one_line(key), scalar(value, &inner)),
    };
    let item = |value: &Value| match block(value, &inner) {
        Some(lines) => format!("{indent}- {}", &lines[inner.len()..]),
        None => format!("{indent}- {}", scalar(value, &inner)),
    };
    match value {
        Value::Object(map) if !map.is_empty() => Some(map.iter().map(entry).collect()),
        Value::Array(list) if !list.is_empty() => Some(list.iter().map(item).collect()),
        _ => None,
    }
}

fn scalar(value: &Value, indent: &str) -> String {
    let Value::String(text) = value else { return format!("{value}\n") };
    if !text.contains('\n') || text.starts_with(char::is_whitespace) || text.contains(needs_escape) {
        return one_line(text) + "\n";
    }
    let ending = match text.len() - text.trim_end_matches('\n').len() {
        0 => "-",
        1 => "",
        _ => "+",
    };
    let line = |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("{indent}{line}\n") };
    format!("|{ending}\n{}", text.lines().map(line).collect::<String>())
}

fn needs_escape(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn one_line(text: &str) -> String {
    if text != "<<" && !text.contains(|c| c == '\n' || needs_escape(c)) {
        return serde_yaml::to_string(text).expect("text is YAML").trim_end_matches('\n').to_owned();
    }
    let escape = |c: char| if needs_escape(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    Value::from(text).to_string().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_are_indented_and_lines_are_blocks() {
        let value = json!({"task": "One.\n\nTwo.\n", "arms": {"candidate": {}}, "expect": [{"says": ["a: b", "c"]}]});
        let wanted =
            "task: |\n  One.\n\n  Two.\narms:\n  candidate: {}\nexpect:\n  - says:\n      - 'a: b'\n      - c\n";
        assert_eq!(to_yaml(&value), wanted);
    }

    #[test]
    fn any_text_reads_back_the_same() {
        const PARTS: [&str; 22] = [
            "\n",
            "\n",
            " ",
            "\t",
            "\r",
            "a",
            "é",
            ": ",
            "#",
            "- ",
            "'",
            "\"",
            "\\",
            "---",
            "...",
            "1.10",
            "null",
            "\u{85}",
            "\u{2028}",
            "\0",
            "{{",
            "a long run of words that a library might want to fold at some width or other ",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..3000 {
            let count = random.usize(..7);
            let text: String = (0..count).map(|_| PARTS[random.usize(..PARTS.len())]).collect();
            let value = json!({"a": text, "list": [text, {"b": text, "c": [[text], 1, true]}], "map": {"k\n": text}});
            let yaml = to_yaml(&value);
            assert_eq!(serde_yaml::from_str::<Value>(&yaml).ok(), Some(value), "{yaml}");
        }
    }

    #[test]
    fn nothing_is_replaced_or_written_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link, target] = ["new/file", "link", "target"].map(|name| folder.path().join(name));
        std::os::unix::fs::symlink(&target, &link).unwrap();
        assert_eq!([&file, &file, &link].map(|path| save_new(path, "x").unwrap()), [true, false, false]);
        assert!(!target.exists());
    }
}
