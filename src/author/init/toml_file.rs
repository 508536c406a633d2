//! Adds lines to a TOML file of the user's. It works on the text, so that every byte stays, line endings included.

use std::path::Path;

use toml::{Table, Value};

use crate::trace::Fault;

pub(super) struct TomlFile {
    text: String,
    table: Table,
    is_changed: bool,
}

impl TomlFile {
    /// The error says why the file is of no use.
    pub(super) fn read(path: &Path) -> Result<Self, String> {
        let text = std::fs::read_to_string(path).map_err(|error| format!("cannot be read ({error})"))?;
        let table =
            text.parse().map_err(|error: toml::de::Error| format!("is not valid TOML ({})", error.message()))?;
        Ok(Self { text, table, is_changed: false })
    }

    /// The value at a dotted path.
    pub(super) fn get(&self, path: &str) -> Option<&Value> {
        lookup(&self.table, path)
    }

    /// The tables of an `[[array]]`.
    pub(super) fn each(&self, path: &str) -> impl Iterator<Item = &Value> {
        self.get(path).and_then(Value::as_array).into_iter().flatten()
    }

    /// Adds whole tables at the end. `None` where the file's layout does not allow that.
    pub(super) fn append(&mut self, tables: &str) -> Option<()> {
        let gap = if self.text.ends_with('\n') { "\n" } else { "\n\n" };
        self.insert(self.text.len(), &format!("{gap}{}\n", tables.trim_end()), |_| true)
    }

    /// Gives `[table]` this key, unless it has it.
    pub(super) fn ensure(&mut self, table: &str, key: &str, value: &Value) -> Option<()> {
        let (path, header, line) = (format!("{table}.{key}"), format!("[{table}]"), format!("{key} = {value}\n"));
        if self.get(&path).is_some() {
            return Some(());
        }
        let mut end = 0;
        let under_header = self.text.split_inclusive('\n').find_map(|line| {
            end += line.len();
            line.trim_start().starts_with(&header).then_some(end)
        });
        match under_header {
            Some(at) => {
                let gap = if self.text[..at].ends_with('\n') { "" } else { "\n" };
                self.insert(at, &format!("{gap}{line}"), |new| lookup(new, &path).is_some())
            }
            None => self.append(&format!("{header}\n{line}")),
        }
    }

    fn insert(&mut self, at: usize, lines: &str, is_right: impl Fn(&Table) -> bool) -> Option<()> {
        let mut text = self.text.clone();
        text.insert_str(at, &lines.replace('\n', if self.text.contains("\r\n") { "\r\n" } else { "\n" }));
        let table = text.parse().ok().filter(is_right)?;
        *self = Self { text, table, is_changed: true };
        Some(())
    }

    /// Whether there was anything to save. It writes in place, which keeps a link and the file's mode.
    pub(super) fn save(&self, path: &Path) -> Result<bool, Fault> {
        if self.is_changed {
            std::fs::write(path, &self.text).map_err(Fault::io("write", path))?;
        }
        Ok(self.is_changed)
    }
}

pub(super) fn lookup<'a>(table: &'a Table, path: &str) -> Option<&'a Value> {
    let mut keys = path.split('.');
    let first = table.get(keys.next()?)?;
    keys.try_fold(first, |value, key| value.get(key))
}
