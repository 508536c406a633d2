//! Text through Markdown.

use serde_json::Value;

/// Objects that start inside text that is not JSON are tried one by one, up to this many.
const MAX_JSON_TRIES: usize = 10_000;

/// Without emphasis, code marks and escapes. An underscore inside a word stays.
pub(in crate::grade) fn plain(text: &str) -> String {
    let text = text.replace("\\_", "_").replace("\\|", "|").replace("\\*", "").replace(['*', '`'], "");
    let pieces = text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    let unmarked = pieces.flat_map(|piece| {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
        [word.trim_matches('_'), &piece[word.len()..]]
    });
    unmarked.collect::<String>().trim().to_owned()
}

/// What `says` compares: lower case, no emphasis, straight quotes, and single spaces for line breaks.
pub(in crate::grade) fn fold(text: &str) -> String {
    let text = plain(text).to_lowercase().replace(['’', '‘'], "'").replace(['“', '”'], "\"").replace('‑', "-");
    let unquoted = text.lines().enumerate().map(|(at, line)| if at > 0 { line.trim_start_matches('>') } else { line });
    unquoted.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// Runs of letters and digits, in lower case.
pub(in crate::grade) fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// The items of a list, split at line ends, and at commas and semicolons outside brackets.
pub(in crate::grade) fn items(text: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let ends_item = move |c: char| {
        match c {
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth = depth.saturating_sub(1),
            '\n' => depth = 0,
            _ => {}
        }
        depth == 0 && matches!(c, ',' | ';' | '\n')
    };
    let is_bracketed = |inner: &&str| !inner.contains(['[', '{', '<']);
    let mut brackets = [('[', ']'), ('{', '}'), ('<', '>')].into_iter();
    let inner =
        brackets.find_map(|(open, close)| text.trim().strip_prefix(open)?.strip_suffix(close).filter(is_bracketed));
    inner.unwrap_or(text).split(ends_item).map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// The outermost JSON objects in a model's text that have this pointer, through fences and prose.
pub(in crate::grade) fn json_objects(text: &str, pointer: &str) -> Vec<Value> {
    let (mut found, mut at) = (Vec::new(), 0);
    for _ in 0..MAX_JSON_TRIES {
        let Some(start) = text[at..].find('{').map(|start| at + start) else { break };
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
        at = start + 1;
        if let Some(Ok(value)) = values.next() {
            at = start + values.byte_offset();
            found.extend(Some(value).filter(|value| value.pointer(pointer).is_some()));
        }
    }
    found
}

/// The last JSON object in a model's text that has this pointer, through fences and prose.
pub(crate) fn last_json(text: &str, pointer: &str) -> Option<Value> {
    json_objects(text, pointer).pop()
}
