//! Parsed YAML to typed values. The wanted type decides what a scalar means, one value stands for a list of one,
//! and an enum whose variants are named `@text`, `@list` or `@map` is chosen by the shape of the value.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, Visitor};

use super::yaml::{Key, Node, Origin, Problem, Source, Typed};

const MAX_PROBLEMS: usize = 20;

/// Decodes a file, or gives all of its problems.
pub(super) fn decode<T: DeserializeOwned>(source: &Arc<Source>) -> Result<(T, Node), Vec<Problem>> {
    let mut node = source.parse().map_err(|problem| vec![problem])?;
    let mut problems = Vec::new();
    loop {
        let error = match T::deserialize(&node) {
            Ok(value) if problems.is_empty() => return Ok((value, node)),
            Ok(_) => return Err(problems),
            Err(error) => error,
        };
        let origin = Origin { source: Arc::clone(source), path: error.path };
        problems.push(origin.problem(error.message));
        if problems.len() == MAX_PROBLEMS || !set_aside(&mut node, &origin.path) {
            return Err(problems);
        }
    }
}

/// Hides the top-level entry that holds a problem, or just its item where the entry is a list.
fn set_aside(root: &mut Node, path: &[Key]) -> bool {
    let (Node::Map(entries), [Key::Name(name), rest @ ..]) = (root, path) else { return false };
    let Some((_, entry)) = entries.iter_mut().find(|(key, _)| key == name) else { return false };
    match (entry, rest.first()) {
        (Node::List(items), Some(Key::Index(index))) => items[*index] = Node::Reported,
        (entry, _) => *entry = Node::Reported,
    }
    true
}

/// The tail of a message about an unknown name: the near one, or all of them.
pub(crate) fn did_you_mean<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let likeness = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), name);
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(near) if likeness(near) > 0.8 => format!("did you mean `{near}`?"),
        None => "there are none".to_owned(),
        _ => format!("expected one of: {}", known.join(", ")),
    }
}

#[derive(Debug)]
pub(super) struct Error {
    message: String,
    path: Vec<Key>,
}

impl Error {
    /// A long list of choices would bury the title, so it goes on the next line, which is shown as help.
    fn unknown(what: &str, name: &str, known: &[&str]) -> Self {
        let tail = did_you_mean(name, known.iter().copied());
        de::Error::custom(format!("unknown {what} `{name}`{}{tail}", if tail.len() > 60 { "\n" } else { "; " }))
    }

    fn under(mut self, key: impl Into<Key>) -> Self {
        self.path.insert(0, key.into());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { message: message.to_string(), path: Vec::new() }
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("key", key, known)
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("name", name, known)
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("missing key `{key}`"))
    }
}

impl Node {
    fn mismatch(&self, wanted: &str) -> Error {
        let found = match self {
            Self::Scalar(text, _) if text.is_empty() => "nothing".to_owned(),
            Self::Scalar(text, _) => format!("`{}`", crate::trace::clip(text, 60)),
            Self::List(_) => "a list".to_owned(),
            Self::Map(_) | Self::Reported if wanted == "text" => {
                "a map; put text that contains `: ` in quotes".to_owned()
            }
            Self::Map(_) | Self::Reported => "a map".to_owned(),
        };
        Error::custom(format!("expected {wanted}, found {found}"))
    }

    fn number<T: FromStr>(&self, wanted: &str) -> Result<T, Error> {
        match self {
            Self::Scalar(text, _) => text.trim().replace('_', "").parse().map_err(|_| self.mismatch(wanted)),
            _ => Err(self.mismatch(wanted)),
        }
    }
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Node::Scalar(_, Typed::Null) | Node::Reported => visitor.visit_unit(),
            Node::Scalar(text, Typed::Text) => visitor.visit_str(text),
            Node::Scalar(text, Typed::Literal) => serde_yaml::from_str::<serde_yaml::Value>(text)
                .and_then(|value| value.deserialize_any(visitor))
                .map_err(Error::custom),
            Node::List(_) => self.deserialize_seq(visitor),
            Node::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Node::Scalar(text, typed) if !text.is_empty() || *typed == Typed::Text => visitor.visit_str(text),
            _ => Err(self.mismatch("text")),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_string(visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.to_string().to_lowercase().as_str() {
            "true" | "yes" | "on" => visitor.visit_bool(true),
            "false" | "no" | "off" => visitor.visit_bool(false),
            _ => Err(self.mismatch("true or false")),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_u64(self.number("a whole number")?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u8<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.number::<f64>("a number")? {
            number if number.is_finite() && number >= 0.0 => visitor.visit_f64(number),
            _ => Err(self.mismatch("a number from 0 up")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Node::Scalar(_, Typed::Null) => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = match self {
            Node::List(items) => items.as_slice(),
            Node::Scalar(_, Typed::Null) => &[],
            one => std::slice::from_ref(one),
        };
        visitor.visit_seq(Items { items: items.iter().enumerate(), listed: matches!(self, Node::List(_)) })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Node::Map(entries) => visitor.visit_map(Entries::new(entries)),
            Node::Scalar(_, Typed::Null) => visitor.visit_map(Entries::new(&[])),
            _ => Err(self.mismatch("a map of keys and values")),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, variants: &[&str], visitor: V) -> Result<V::Value, Error> {
        if variants[0].starts_with('@') {
            let shape = match self {
                Node::List(_) => "@list",
                Node::Map(_) => "@map",
                _ => "@text",
            };
            let fits = |variant: &str| variants.iter().find(|name| **name == variant).copied();
            let name = fits(shape).or_else(|| fits("@list")).unwrap_or(variants[0]);
            return visitor.visit_enum(MapAccessDeserializer::new(Shaped { name, node: self }));
        }
        match self {
            Node::Scalar(text, _) if !text.is_empty() => visitor.visit_enum(text.as_str().into_deserializer()),
            Node::Map(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Entries::new(entries)))
            }
            Node::Map(entries) if entries.len() > 1 => Err(Error::custom(
                "expected one key in this item; start the next item with `- `, or indent what belongs to the first",
            )
            .under(entries[1].0.as_str())),
            _ => Err(self.mismatch(&format!("one of {}", variants.join(", ")))),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u16 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

struct Items<'de> {
    items: std::iter::Enumerate<std::slice::Iter<'de, Node>>,
    listed: bool,
}

impl<'de> de::SeqAccess<'de> for Items<'de> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        let Some((index, item)) = self.items.find(|(_, item)| **item != Node::Reported) else { return Ok(None) };
        seed.deserialize(item).map(Some).map_err(|error| if self.listed { error.under(index) } else { error })
    }
}

struct Entries<'de> {
    entries: std::slice::Iter<'de, (String, Node)>,
    current: Option<&'de (String, Node)>,
}

impl<'de> Entries<'de> {
    fn new(entries: &'de [(String, Node)]) -> Self {
        Self { entries: entries.iter(), current: None }
    }
}

impl<'de> de::MapAccess<'de> for Entries<'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        self.current = self.entries.find(|(_, node)| *node != Node::Reported);
        let decode = |(key, _): &(String, Node)| {
            seed.deserialize(StrDeserializer::<Error>::new(key)).map_err(|error| error.under(key.as_str()))
        };
        self.current.map(decode).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let (key, node) = self.current.expect("serde asks for a key before its value");
        seed.deserialize(node).map_err(|error| error.under(key.as_str()))
    }
}

/// A value under the name of its shape, which is no step on its path.
struct Shaped<'a, 'de> {
    name: &'a str,
    node: &'de Node,
}

impl<'de> de::MapAccess<'de> for Shaped<'_, 'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        seed.deserialize(StrDeserializer::new(self.name)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(self.node)
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;

    use super::*;
    use crate::suite::file::Written;

    #[test]
    fn every_plain_scalar_keeps_its_spelling_and_its_line() {
        let mut random = fastrand::Rng::with_seed(1);
        let spellings =
            ["no", "1.10", "0123456", "1e3", "0x1F", "null", "~", "True", "1_000", ".inf", "2027-01-02", "é"];
        for _ in 0..200 {
            let words: Vec<&str> =
                (0..random.usize(1..6)).map(|_| spellings[random.usize(..spellings.len())]).collect();
            let (start, newline) = (["", "\u{feff}"][random.usize(..2)], ["\n", "\r\n"][random.usize(..2)]);
            let items: String = words.iter().map(|word| format!("  - {word}{newline}")).collect();
            let source = Source::new("f", &format!("{start}list:{newline}{items}"));
            assert_eq!(decode::<IndexMap<String, Vec<String>>>(&source).unwrap().0["list"], words);
            let at = random.usize(..words.len());
            assert_eq!(Origin::of(&source).at("list").at(at).locate().line, at + 2);
        }
    }

    #[test]
    fn a_mangled_scenario_decodes_or_has_a_problem_on_one_of_its_lines() {
        let mut random = fastrand::Rng::with_seed(2);
        let clean = "task: x\narms:\n  a: &a { model: { claude: m } }\n  b: *a\nexpect:\n  - not: { says: [a, b] }\n  - delegates: [{ agent: r }]\nscript: [say: é]\n";
        let noise: Vec<char> = "{}[]:-&*!|>'\"#,? \t\né".chars().collect();
        let mut refused = 0;
        for _ in 0..1500 {
            let mut text: Vec<char> = clean.chars().collect();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..text.len());
                text[at] = noise[random.usize(..noise.len())];
            }
            let text = String::from_iter(text);
            if let Err(problems) = decode::<Written>(&Source::new("f", &text)) {
                refused += 1;
                assert!(
                    !problems.is_empty()
                        && problems
                            .iter()
                            .all(|problem| (1..=text.lines().count() + 2).contains(&problem.location.line)),
                    "{text}"
                );
            }
        }
        assert!((500..1500).contains(&refused), "{refused}");
    }
}
