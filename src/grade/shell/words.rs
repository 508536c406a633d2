//! Quotes, variables, braces and globs. Until its last step, a word keeps a backslash before each quoted character
//! that would otherwise be special.

use tree_sitter::Node;

use super::{Flow, Shell, children, text};
use crate::grade::deeds::How;
use crate::grade::files::{HOLE, inside, resolve};

/// Separates the words of one expansion.
const BREAK: char = '\u{1}';
const MAX_WORD_BYTES: usize = 64 << 10;
const MAX_BRACE_WORDS: usize = 256;

fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    for c in text.chars() {
        quoted
            .extend(matches!(c, '\\' | '*' | '?' | '[' | '{' | '}' | ',' | '~').then_some('\\').into_iter().chain([c]));
    }
    quoted
}

/// Takes out the backslashes before the characters that `escapes`.
fn unescape(text: &str, escapes: impl Fn(char) -> bool) -> String {
    let (mut plain, mut chars) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && escapes(*next)) {
            Some('\n') => {}
            next => plain.push(next.unwrap_or(c)),
        }
    }
    plain
}

/// The characters that no backslash quotes, with their positions.
fn bare(word: &str) -> impl Iterator<Item = (usize, char)> {
    let mut escaped = false;
    word.char_indices().filter(move |(_, c)| {
        let is_bare = !escaped;
        escaped = is_bare && *c == '\\';
        is_bare
    })
}

/// The words that the first innermost `{a,b}` makes.
fn alternatives(word: &str) -> Option<Vec<String>> {
    let mut marks = Vec::new();
    for (at, c) in bare(word) {
        match c {
            '{' => marks = vec![at],
            ',' if !marks.is_empty() => marks.push(at),
            '}' if marks.len() > 1 => {
                marks.push(at);
                let (before, after) = (&word[..marks[0]], &word[at + 1..]);
                let choices = marks.windows(2).take(MAX_BRACE_WORDS);
                return Some(choices.map(|pair| format!("{before}{}{after}", &word[pair[0] + 1..pair[1]])).collect());
            }
            '}' => marks.clear(),
            _ => {}
        }
    }
    None
}

impl Shell<'_> {
    pub(super) fn words(&mut self, nodes: &[Node<'_>], source: &str, flow: Flow) -> Vec<String> {
        let mut words = Vec::new();
        for node in nodes {
            let expanded = self.expand(*node, source, flow, false);
            let kept = expanded.split(BREAK).filter(|word| !word.is_empty() || node.kind().ends_with("string"));
            let mut pending: Vec<String> = kept.rev().map(str::to_owned).collect();
            while let Some(word) = pending.pop().filter(|word| self.spend(1 + word.len() / 256)) {
                match alternatives(&word) {
                    Some(choices) => pending.extend(choices.into_iter().rev()),
                    None => words.extend(self.paths(&word)),
                }
            }
        }
        words
    }

    /// As the right side of an assignment is expanded: not split, and with no globs.
    pub(super) fn value(&mut self, node: Node<'_>, source: &str, flow: Flow) -> String {
        let first = self.deeds.sights.len();
        let value = match node.kind() {
            "array" => self.words(&children(node), source, flow).join(&BREAK.to_string()),
            _ => unescape(&self.expand(node, source, flow, true), |_| true),
        };
        self.dim(first, How::Opaque);
        value
    }

    /// Sets `$1`, `$2` and `$@`.
    pub(super) fn pass(&mut self, arguments: &[String]) {
        self.scope.variables.retain(|name, _| name.parse::<u32>().is_err());
        let numbered =
            arguments.iter().take(9).zip(1..).map(|(word, number): (_, u8)| (number.to_string(), word.clone()));
        self.scope.variables.extend(numbered.chain([("@".to_owned(), arguments.join(&BREAK.to_string()))]));
    }

    /// A glob that matches nothing stays as it is.
    pub(super) fn paths(&mut self, word: &str) -> Vec<String> {
        let is_glob = bare(word).any(|(_, c)| matches!(c, '*' | '?' | '[')) && !word.starts_with('-');
        if is_glob && resolve(&self.scope.cwd, word).contains(HOLE) {
            return vec![unescape(word, |_| true).replace(['*', '?'], &HOLE.to_string())];
        }
        if is_glob && word.len() < 512 && self.spend(50) {
            let found = self.files.glob(&resolve(&self.scope.cwd, word));
            let from = if word.starts_with('/') { "" } else { &self.scope.cwd };
            if !found.is_empty() {
                return found.iter().map(|path| inside(from, path).unwrap_or(path).to_owned()).collect();
            }
        }
        vec![unescape(word, |_| true)]
    }

    fn expand(&mut self, node: Node<'_>, source: &str, flow: Flow, quoted: bool) -> String {
        if !self.spend(1) {
            return HOLE.into();
        }
        self.depth += 1;
        let written = text(node, source);
        let between = |open: usize| written.get(open..written.len().saturating_sub(1)).unwrap_or_default();
        let expanded = match node.kind() {
            "word" if written == "~" || written.starts_with("~/") => format!("/{written}"),
            "word" | "number" | "$" | "==" | "=~" | "regex" | "extglob_pattern" => written.to_owned(),
            "raw_string" => quote(between(1)),
            "ansi_c_string" => quote(&unescape(&between(2).replace("\\n", "\n"), |c| matches!(c, '\'' | '"' | '\\'))),
            "string" => self.interpolate(node, source, flow),
            "concatenation" => {
                let parts: Vec<Node<'_>> = node.children(&mut node.walk()).collect();
                parts.into_iter().map(|part| self.expand(part, source, flow, quoted)).collect()
            }
            "simple_expansion" | "expansion" | "command_substitution" => {
                let value = self.substitute(node, source, flow);
                if quoted { quote(&value) } else { value.replace(char::is_whitespace, &BREAK.to_string()) }
            }
            "process_substitution" => {
                self.subshell(|shell| shell.sequence(&children(node), source, flow.blind()));
                "/dev/fd/63".to_owned()
            }
            _ => {
                self.words(&children(node), source, flow);
                HOLE.into()
            }
        };
        self.depth -= 1;
        // Variables can double at each step, so a word that grows past its source is cut off.
        if expanded.len() > MAX_WORD_BYTES + 2 * written.len() { HOLE.into() } else { expanded }
    }

    /// A double-quoted string.
    fn interpolate(&mut self, node: Node<'_>, source: &str, flow: Flow) -> String {
        let literal = |from, to| {
            quote(&unescape(source.get(from..to).unwrap_or_default(), |c| matches!(c, '$' | '`' | '"' | '\\' | '\n')))
        };
        let (mut expanded, mut at) = (String::new(), node.start_byte() + 1);
        for part in children(node).into_iter().filter(|part| part.kind() != "string_content") {
            // The grammar counts the space before an expansion as a part of it.
            let start = part.end_byte() - text(part, source).trim_start().len();
            expanded += &literal(at, start);
            expanded += &self.expand(part, source, flow, true);
            at = part.end_byte();
            if expanded.len() > MAX_WORD_BYTES + 2 * node.byte_range().len() {
                return HOLE.into();
            }
        }
        expanded + &literal(at, node.end_byte().saturating_sub(1))
    }

    fn substitute(&mut self, node: Node<'_>, source: &str, flow: Flow) -> String {
        let written = text(node, source).trim_start().trim_start_matches('$');
        if node.kind() == "command_substitution" {
            let parts = children(node);
            self.subshell(|shell| match parts.as_slice() {
                [input] if input.kind() == "file_redirect" => shell.command(None, source, flow.blind(), &parts),
                _ => shell.sequence(&parts, source, flow.blind()),
            });
            let words: Vec<&str> = written.trim_matches(['(', ')', '`']).split_whitespace().take(8).collect();
            return match words.as_slice() {
                ["pwd"] => self.scope.cwd.clone(),
                ["git", "rev-parse", "--show-toplevel"] => self.files.workspace.clone(),
                ["mktemp", ..] => format!("{}/tmp.{}", self.files.session.places.scratch().display(), self.work),
                _ => HOLE.into(),
            };
        }
        let name = written.trim_matches(['{', '}']);
        let name = name.split_once(":-").map_or(name, |(name, _)| name).trim_end_matches("[@]");
        match self.scope.variables.get(name) {
            Some(value) => value.clone(),
            None if name == "PWD" => self.scope.cwd.clone(),
            None => HOLE.into(),
        }
    }
}
