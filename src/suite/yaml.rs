//! The one place that parses YAML. Scalars keep their spelling, so `no`, `1.10` and `0123456` are text where text is wanted.

use std::fmt;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_yaml::Value;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Something wrong with a file that the user wrote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Problem {
    pub(crate) message: String,
    pub(crate) location: Location,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Location {
    /// Relative to the project root.
    pub(crate) file: String,
    /// From 1, as is `column`.
    pub(crate) line: usize,
    pub(crate) column: usize,
    /// The line itself.
    pub(crate) text: String,
}

impl Location {
    pub(crate) fn new(file: &str, text: &str, line: usize, column: usize) -> Self {
        let text = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        Self { file: file.to_owned(), line, column, text: crate::trace::clip(text, 400) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.location.file, self.location.line, self.message)
    }
}

/// A step on the way to a value: a key of a map or a position in a list.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Key {
    Name(String),
    Index(usize),
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl From<usize> for Key {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node {
    /// The text as written, and what YAML alone would make of it.
    Scalar(String, Typed),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
    /// Stands where a value was already reported, so that decoding can go on to the next problem.
    Reported,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Typed {
    Text,
    Null,
    /// A number or a boolean.
    Literal,
}

impl Node {
    pub(super) fn child(&self, key: &Key) -> Option<&Self> {
        match (self, key) {
            (Self::Map(entries), Key::Name(name)) => entries.iter().find(|(key, _)| key == name).map(|(_, node)| node),
            (Self::List(items), Key::Index(index)) => items.get(*index),
            _ => None,
        }
    }
}

/// Flow style on one line, without quotes: for labels.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let join = |parts: Vec<String>| parts.join(", ");
        match self {
            Self::Scalar(text, _) => write!(f, "{}", text.split_whitespace().collect::<Vec<_>>().join(" ")),
            Self::List(items) => write!(f, "[{}]", join(items.iter().map(Self::to_string).collect())),
            Self::Map(entries) => {
                write!(f, "{{{}}}", join(entries.iter().map(|(key, node)| format!("{key}: {node}")).collect()))
            }
            Self::Reported => Ok(()),
        }
    }
}

/// The text of a YAML file, and its name for messages.
#[derive(Debug, Default)]
pub(crate) struct Source {
    pub(crate) file: String,
    text: String,
}

impl Source {
    pub(crate) fn new(file: &str, text: &str) -> Arc<Self> {
        Arc::new(Self { file: file.to_owned(), text: text.trim_start_matches('\u{feff}').to_owned() })
    }

    pub(super) fn read(root: &Path, file: &str) -> Result<Arc<Self>, Problem> {
        let path = root.join(file);
        let problem = |message| Problem { message, location: Location::new(file, "", 1, 1) };
        if fs::metadata(&path).is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
            return Err(problem(
                "the file is over the limit of 1 MiB; move large inputs to a `fixture` folder".to_owned(),
            ));
        }
        let text = fs::read_to_string(&path).map_err(|error| problem(format!("cannot read the file: {error}")))?;
        Ok(Self::new(file, &text))
    }

    /// The one document that is not empty, and its position among the file's documents.
    fn document(&self) -> Result<(usize, Value), Problem> {
        let mut found = (0, Value::Null);
        for (index, document) in serde_yaml::Deserializer::from_str(&self.text).enumerate() {
            match Value::deserialize(document).map_err(|error| self.syntax(&error))? {
                Value::Null => {}
                value if found.1.is_null() => found = (index, value),
                _ => {
                    let message = "a second YAML document starts here; give it a file of its own".to_owned();
                    return Err(Problem { message, location: self.locate_in(index, &[]) });
                }
            }
        }
        Ok(found)
    }

    pub(super) fn parse(&self) -> Result<Node, Problem> {
        // The first pass finds the shape and duplicate keys; the second reads each scalar as it was spelled.
        let (index, shape) = self.document()?;
        match serde_yaml::Deserializer::from_str(&self.text).nth(index) {
            Some(document) if !shape.is_null() => {
                Spelled(&shape).deserialize(document).map_err(|error| self.syntax(&error))
            }
            _ => Ok(Node::Map(Vec::new())),
        }
    }

    fn syntax(&self, error: &serde_yaml::Error) -> Problem {
        let (mut line, mut column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
        let text = error.to_string();
        let mut message = text.replacen(&format!(" at line {line} column {column}"), "", 1);
        if let Some((_, key)) = message.split_once("duplicate entry with key ") {
            // The parser points at the map; the second key is what the user has to see.
            let key = key.trim_matches('"').to_owned();
            let starts_key =
                |text: &str| text.get(column - 1..).is_some_and(|rest| rest.starts_with(&format!("{key}:")));
            let mut uses = self.text.lines().enumerate().skip(line - 1).filter(|(_, text)| starts_key(text));
            line = uses.nth(1).map_or(line, |(index, _)| index + 1);
            message = format!("duplicate key `{key}`: it is given twice");
        } else if let Some(at) =
            self.text.lines().take(line).position(|text| text.contains(":\u{a0}")).filter(|at| at + 2 >= line)
        {
            // It joins its line to the next, which is where the parser stops.
            (message, line, column) =
                ("a no-break space follows this `:`; YAML needs a plain one".to_owned(), at + 1, 1);
        } else if message.starts_with("mapping values are not allowed") {
            message.push_str("; put text that contains `: ` in quotes");
        } else if self.text.lines().nth(line - 1).is_some_and(|text| text.trim_start_matches(' ').starts_with('\t')) {
            (message, column) = ("YAML is indented with spaces, and this line has a tab".to_owned(), 1);
        }
        Problem { message, location: Location::new(&self.file, &self.text, line, column) }
    }

    /// The parser gives positions only with errors, so this walks to the value and fails there.
    fn locate_in(&self, document: usize, path: &[Key]) -> Location {
        let stop = serde_yaml::Deserializer::from_str(&self.text)
            .nth(document)
            .and_then(|document| StopAt(path).deserialize(document).err());
        let (line, column) = stop.and_then(|error| error.location()).map_or((1, 1), |at| (at.line(), at.column()));
        Location::new(&self.file, &self.text, line, column)
    }
}

/// Where a value was written. The line is worked out only when someone needs it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub(super) source: Arc<Source>,
    pub(super) path: Vec<Key>,
}

impl Origin {
    pub(super) fn of(source: &Arc<Source>) -> Self {
        Self { source: Arc::clone(source), path: Vec::new() }
    }

    pub(crate) fn at(&self, key: impl Into<Key>) -> Self {
        let mut inner = self.clone();
        inner.path.push(key.into());
        inner
    }

    pub(crate) fn file(&self) -> &str {
        &self.source.file
    }

    pub(crate) fn locate(&self) -> Location {
        self.source.locate_in(self.source.document().map_or(0, |(index, _)| index), &self.path)
    }

    pub(crate) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem { message: message.into(), location: self.locate() }
    }
}

struct Spelled<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for Spelled<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<Node, D::Error> {
        let typed = match self.0 {
            Value::Sequence(_) | Value::Mapping(_) | Value::Tagged(_) => return yaml.deserialize_any(self),
            Value::Null => Typed::Null,
            Value::String(_) => Typed::Text,
            Value::Bool(_) | Value::Number(_) => Typed::Literal,
        };
        Ok(Node::Scalar(String::deserialize(yaml)?, typed))
    }
}

impl<'de> Visitor<'de> for Spelled<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value without a tag; put text that starts with `!` in quotes")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        for shape in self.0.as_sequence().into_iter().flatten() {
            items.extend(list.next_element_seed(Spelled(shape))?);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        for (key, shape) in self.0.as_mapping().into_iter().flatten() {
            if key.is_mapping() {
                return Err(de::Error::custom(
                    "this reads as a map inside a map; put text that starts with `{` in quotes",
                ));
            }
            let key: String = map.next_key()?.unwrap_or_default();
            match map.next_value_seed(Spelled(shape))? {
                Node::List(maps) if key == "<<" => merged.extend(maps),
                node if key == "<<" => merged.push(node),
                node => entries.push((key, node)),
            }
        }
        for node in merged {
            let Node::Map(more) = node else { return Err(de::Error::custom("`<<` takes a map or a list of maps")) };
            for entry in more {
                if entries.iter().all(|(key, _)| *key != entry.0) {
                    entries.push(entry);
                }
            }
        }
        Ok(Node::Map(entries))
    }
}

/// Always fails: at the end of the path, or at the last value on it that exists.
struct StopAt<'a>(&'a [Key]);

impl<'de> DeserializeSeed<'de> for StopAt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<(), D::Error> {
        yaml.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for StopAt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("nothing")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        if let [Key::Index(index), rest @ ..] = self.0 {
            for _ in 0..*index {
                list.next_element::<IgnoredAny>()?;
            }
            list.next_element_seed(StopAt(rest))?;
        }
        Err(de::Error::custom("here"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        if let [Key::Name(name), rest @ ..] = self.0 {
            while let Some(found) = map.next_key_seed(IsKey { name, stop: rest.is_empty() })? {
                if found {
                    return map.next_value_seed(StopAt(rest));
                }
                map.next_value::<IgnoredAny>()?;
            }
        }
        Err(de::Error::custom("here"))
    }
}

struct IsKey<'a> {
    name: &'a str,
    stop: bool,
}

impl<'de> DeserializeSeed<'de> for IsKey<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<bool, D::Error> {
        yaml.deserialize_str(self)
    }
}

impl Visitor<'_> for IsKey<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        if key == self.name && self.stop { Err(E::custom("here")) } else { Ok(key == self.name) }
    }
}
