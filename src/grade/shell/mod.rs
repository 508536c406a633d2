//! Reads shell source without running it: which commands were reached, and what each one read or tried to change.
//!
//! Two things tell whether a branch ran: the exit status of the whole, which is known and passed down, and the status of
//! simple commands such as `cat` or `test -f`, which the staged files predict.

mod call;
mod command;
mod git;
mod programs;
#[cfg(test)]
mod tests;
mod words;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{Node, Parser};

use super::deeds::{Deeds, How, Reach, Sight};
use super::files::{Files, HOLE};
use crate::trace::Ending;
use call::Call;
pub(super) use programs::among;

const MAX_SOURCE_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 100;
/// Of statements and words, for one step of a session.
const MAX_WORK: usize = 50_000;

/// The grammar takes a compound command after `!` for plain words.
static NEGATED_COMPOUND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(^|[ \t\n;&|('"])![ \t]+((?:\{|if|for|while|until|case)[ \t\n])"#).expect("the regex is valid")
});

thread_local! {
    static PARSER: RefCell<Parser> = {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar fits the library");
        RefCell::new(parser)
    };
}

/// Whether a statement succeeded, where that can be told.
type Success = Option<bool>;

#[derive(Clone, Copy)]
struct Flow {
    reach: Reach,
    /// What the exit status of the whole says of this statement.
    known: Success,
}

impl Flow {
    fn blind(self) -> Self {
        Self { known: None, ..self }
    }

    fn at_most(self, reach: Reach) -> Self {
        Self { reach: self.reach.min(reach), known: self.known.filter(|_| reach == Reach::Surely) }
    }

    /// For what runs only if `status` is `wanted`.
    fn when(self, status: Success, wanted: bool) -> Self {
        self.at_most(status.map_or(Reach::Maybe, |status| if status == wanted { Reach::Surely } else { Reach::Never }))
    }
}

/// What a subshell copies.
#[derive(Clone)]
struct Scope {
    cwd: String,
    /// Variables that a branch changed, `PWD` among them. Their values hold only until its list ends.
    in_doubt: Vec<String>,
    variables: HashMap<String, String>,
    functions: HashMap<String, String>,
    /// Whether an `exit` or a `break` has been passed.
    alive: Reach,
    errexit: bool,
}

pub(super) struct Shell<'a> {
    files: &'a Files<'a>,
    deeds: &'a mut Deeds,
    ending: Ending,
    scope: Scope,
    /// What the latest command lets through of its input.
    passes: How,
    names_scratch: bool,
    depth: usize,
    work: usize,
    /// Whether a bound was passed, so that the rest may have read or done anything.
    gave_up: bool,
    /// Whether a `!` had to be left out, so that no status and no branch can be told.
    lost_negation: bool,
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

fn field<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

fn text<'s>(node: Node<'_>, source: &'s str) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}

impl<'a> Shell<'a> {
    pub(super) fn new(files: &'a Files<'a>, deeds: &'a mut Deeds, cwd: String, ending: Ending) -> Self {
        let scratch = files.session.places.scratch().to_string_lossy().into_owned();
        let variables =
            [("TMPDIR", Some(scratch)), ("HOME", Some("/~".into())), ("SKILLTEST_SKILL_DIR", files.skill.clone())];
        let variables = variables.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        let scope = Scope {
            cwd,
            in_doubt: Vec::new(),
            variables,
            functions: HashMap::new(),
            alive: Reach::Surely,
            errexit: false,
        };
        Self {
            files,
            deeds,
            ending,
            scope,
            passes: How::Read,
            names_scratch: false,
            depth: 0,
            work: 0,
            gave_up: false,
            lost_negation: false,
        }
    }

    pub(super) fn read(mut self, source: &str) {
        let known = match self.ending {
            Ending::Done => Some(true),
            Ending::Failed => Some(false),
            Ending::Refused | Ending::Unknown => None,
        };
        let shown = self.files.show(source).to_lowercase();
        self.names_scratch = shown.contains("tmp") || shown.contains("mktemp");
        let first = self.deeds.sights.len();
        self.script(source, Flow { reach: Reach::Surely, known });
        if self.gave_up {
            self.deeds.obscured = true;
            self.deeds.sights.push(Sight { path: HOLE.into(), how: How::Opaque, sure: false });
        }
        if self.ending == Ending::Refused {
            self.deeds.sights.truncate(first);
        }
    }

    /// A call that is already split into words.
    pub(super) fn read_words(mut self, argv: &[String]) {
        self.call(Call { argv: argv.to_vec(), ..Call::default() }, Flow { reach: Reach::Surely, known: None });
    }

    fn script(&mut self, source: &str, flow: Flow) -> Success {
        let mut source = source.replace(HOLE, "${unknown}");
        for _ in 0..MAX_DEPTH {
            if !source.contains('!') || !NEGATED_COMPOUND.is_match(&source) {
                break;
            }
            (source, self.lost_negation) = (NEGATED_COMPOUND.replace_all(&source, "$1$2").into_owned(), true);
        }
        let source = &source;
        let fits = source.len() <= MAX_SOURCE_BYTES && self.spend(source.len() / 64);
        let Some(tree) = fits.then(|| PARSER.with_borrow_mut(|parser| parser.parse(source, None))).flatten() else {
            self.gave_up = true;
            return None;
        };
        let mut flow = if self.lost_negation { flow.at_most(Reach::Maybe) } else { flow };
        if tree.root_node().has_error() {
            // Either the shell refused it too, or the grammar has a gap.
            self.code(source);
            flow = if flow.known == Some(true) { flow } else { flow.at_most(Reach::Maybe) };
        }
        self.statement(tree.root_node(), source, flow, &[])
    }

    /// Whether there is room for this much more.
    fn spend(&mut self, work: usize) -> bool {
        self.work += work;
        let has_room = self.work <= MAX_WORK && self.depth <= MAX_DEPTH;
        self.gave_up |= !has_room;
        has_room
    }

    fn subshell<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        self.work += (self.scope.variables.len() + self.scope.functions.len()) / 8;
        let outer = self.scope.clone();
        let result = inner(self);
        self.scope = outer;
        result
    }

    /// What was read since `first` reached the agent no better than this.
    fn dim(&mut self, first: usize, how: How) {
        self.deeds.sights[first..].iter_mut().for_each(|sight| sight.how = sight.how.min(how));
    }

    fn set(&mut self, name: &str, value: String) {
        self.scope.variables.insert(name.to_owned(), value);
    }

    /// Runs what may not have run, and notes the variables that it changed.
    fn doubting(&mut self, flow: Flow, inner: impl FnOnce(&mut Self) -> Success) -> Success {
        if flow.reach != Reach::Maybe {
            return inner(self);
        }
        let before = self.scope.clone();
        let status = inner(self);
        let Scope { cwd, variables, in_doubt, .. } = &mut self.scope;
        in_doubt.extend((*cwd != before.cwd).then(|| "PWD".to_owned()));
        let changed = before.variables.into_iter().filter(|(name, old)| variables.get(name) != Some(old));
        in_doubt.extend(changed.map(|(name, _)| name));
        status
    }

    fn forget(&mut self) {
        for name in std::mem::take(&mut self.scope.in_doubt) {
            if name == "PWD" { self.scope.cwd = HOLE.into() } else { self.set(&name, HOLE.into()) }
        }
    }

    fn branch(&mut self, flow: Flow, inner: impl FnOnce(&mut Self) -> Success) -> Success {
        let status = self.doubting(flow, inner);
        self.forget();
        status
    }

    fn sequence(&mut self, nodes: &[Node<'_>], source: &str, flow: Flow) -> Success {
        let mut status = Some(true);
        for (index, node) in nodes.iter().enumerate() {
            let in_background = node.next_sibling().is_some_and(|next| next.kind() == "&");
            let must_succeed = self.scope.errexit && node.kind() != "list" && node.kind() != "negated_command";
            let tells = !in_background && (index + 1 == nodes.len() || (must_succeed && flow.known == Some(true)));
            status = self.statement(*node, source, if tells { flow } else { flow.blind() }, &[]);
            self.forget();
            if self.scope.errexit && flow.known != Some(true) && status != Some(true) {
                let stopped = must_succeed && status == Some(false) && flow.reach == Reach::Surely;
                self.scope.alive = self.scope.alive.min(if stopped { Reach::Never } else { Reach::Maybe });
            }
        }
        status
    }

    /// `redirects` are those that the grammar hangs on an outer node, though they belong to its last command.
    fn statement(&mut self, node: Node<'_>, source: &str, flow: Flow, redirects: &[Node<'_>]) -> Success {
        let flow = flow.at_most(self.scope.alive);
        if flow.reach == Reach::Never || !self.spend(1) {
            return None;
        }
        self.depth += 1;
        let parts = children(node);
        let status = match (node.kind(), parts.as_slice()) {
            ("command", _) => self.command(Some(node), source, flow, redirects),
            ("redirected_statement", _) => self.redirected(node, source, flow, redirects),
            ("list", [left, right]) => {
                let and = node.children(&mut node.walk()).any(|child| child.kind() == "&&");
                let left =
                    self.statement(*left, source, Flow { known: flow.known.filter(|ok| *ok == and), ..flow }, &[]);
                self.chain(left, and, *right, source, flow, redirects)
            }
            // The grammar gives the first command a `!` that is the whole pipeline's.
            ("pipeline", [first, ..]) if first.kind() == "negated_command" => {
                self.pipeline(&parts, source, flow.blind(), redirects, self.deeds.sights.len()).and(None)
            }
            ("pipeline", _) => self.pipeline(&parts, source, flow, redirects, self.deeds.sights.len()),
            ("negated_command", [inner]) => {
                let flow = Flow { known: flow.known.map(|ok| !ok), ..flow };
                self.statement(*inner, source, flow, redirects).map(|ok| !ok)
            }
            _ if !redirects.is_empty() => {
                let call = self.gather(None, source, flow, redirects);
                let first = self.deeds.sights.len();
                self.look_at_all(&call.inputs, How::Opaque, flow.blind());
                let status = self.statement(node, source, flow, &[]);
                self.outputs(&call, first, text(node, source));
                status
            }
            _ => self.compound(node, &parts, source, flow),
        };
        self.depth -= 1;
        if self.lost_negation {
            return None;
        }
        // A host may assume success. It cannot make `false` true, or find a file that nothing could have made.
        let is_untouched = || self.deeds.attempts.is_empty() && self.deeds.runs.iter().all(|run| !run.opaque);
        if flow.known == Some(true) && status == Some(false) && is_untouched() { status } else { flow.known.or(status) }
    }

    /// The right side of `&&` or `||`, and the status of the two together.
    fn chain(
        &mut self,
        left: Success,
        and: bool,
        right: Node<'_>,
        source: &str,
        flow: Flow,
        redirects: &[Node<'_>],
    ) -> Success {
        // A refused command was tried as a whole.
        let inner = if self.ending == Ending::Refused && left.is_none() { flow } else { flow.when(left, and) };
        if !and {
            self.forget();
        }
        let run = |shell: &mut Self| shell.statement(right, source, inner, redirects);
        let right = if and { self.doubting(inner, run) } else { self.branch(inner, run) };
        match left {
            Some(left) if left != and => Some(left),
            Some(_) => right,
            None => right.filter(|right| *right != and),
        }
    }

    fn pipeline(&mut self, stages: &[Node<'_>], source: &str, flow: Flow, last: &[Node<'_>], first: usize) -> Success {
        let mut status = None;
        for (index, stage) in stages.iter().enumerate() {
            let (flow, redirects) = if index + 1 == stages.len() { (flow, last) } else { (flow.blind(), &[][..]) };
            let upstream = self.deeds.sights.len();
            self.passes = How::Opaque;
            status = self.subshell(|shell| shell.statement(*stage, source, flow, redirects));
            for sight in &mut self.deeds.sights[first..upstream] {
                sight.how = sight.how.min(self.passes);
            }
        }
        status
    }

    fn redirected(&mut self, node: Node<'_>, source: &str, flow: Flow, outer: &[Node<'_>]) -> Success {
        let body = node.child_by_field_name("body");
        let own = children(node).into_iter().filter(|child| Some(*child) != body);
        let redirects: Vec<Node<'_>> = own.chain(outer.iter().copied()).collect();
        // What follows `<<EOF` on its line is inside the heredoc's node.
        let heredoc = redirects.iter().find(|redirect| redirect.kind() == "heredoc_redirect");
        let piped = heredoc.and_then(|heredoc| children(*heredoc).into_iter().find(|part| part.kind() == "pipeline"));
        let right = heredoc.and_then(|heredoc| heredoc.child_by_field_name("right"));
        let and =
            heredoc.and_then(|heredoc| heredoc.child_by_field_name("operator")).is_some_and(|op| op.kind() == "&&");
        let known = flow.known.filter(|ok| piped.is_none() && (right.is_none() || *ok == and));
        let first = self.deeds.sights.len();
        let status = match body {
            Some(body) => self.statement(body, source, Flow { known, ..flow }, &redirects),
            None => self.command(None, source, flow, &redirects),
        };
        match (piped, right) {
            (Some(piped), _) => self.pipeline(&children(piped), source, flow, &[], first),
            (_, Some(right)) => self.chain(status, and, right, source, flow, &[]),
            _ => status,
        }
    }

    fn compound(&mut self, node: Node<'_>, parts: &[Node<'_>], source: &str, flow: Flow) -> Success {
        match node.kind() {
            "program" | "compound_statement" | "do_group" | "else_clause" | "variable_assignments" => {
                self.sequence(parts, source, flow)
            }
            "subshell" => self.subshell(|shell| shell.sequence(parts, source, flow)),
            "declaration_command" => self.sequence(parts, source, flow.blind()).or(Some(true)),
            "variable_assignment" => {
                let value = node.child_by_field_name("value").map(|value| self.value(value, source, flow));
                let is_plain = value.as_ref().is_none_or(|value| !value.contains(HOLE));
                let appends = node.children(&mut node.walk()).any(|child| child.kind() == "+=");
                let value = if appends { HOLE.into() } else { value.unwrap_or_default() };
                self.set(text(node.child_by_field_name("name")?, source), value);
                is_plain.then_some(true)
            }
            "function_definition" => {
                let [name, body] = ["name", "body"].map(|part| node.child_by_field_name(part));
                self.scope.functions.insert(text(name?, source).to_owned(), text(body?, source).to_owned());
                Some(true)
            }
            "if_statement" => self.conditional(node, source, flow),
            "for_statement" => {
                let (name, body) = (node.child_by_field_name("variable")?, node.child_by_field_name("body")?);
                let (words, alive) = (self.words(&field(node, "value"), source, flow), self.scope.alive);
                let mut status = None;
                for (index, word) in words.iter().enumerate() {
                    let flow = if index + 1 == words.len() { flow } else { flow.blind() };
                    let flow = if word.contains(HOLE) { flow.at_most(Reach::Maybe) } else { flow };
                    self.set(text(name, source), word.clone());
                    status = self.statement(body, source, flow, &[]);
                }
                self.revive(alive, text(body, source));
                status
            }
            "while_statement" => {
                let (alive, (body, condition)) = (self.scope.alive, parts.split_last()?);
                let status = self.condition(condition, source, flow);
                let flow = flow.blind().when(status, !text(node, source).starts_with("until"));
                self.branch(flow, |shell| shell.statement(*body, source, flow, &[]));
                self.revive(alive, text(*body, source));
                None
            }
            "test_command" => match children(*parts.first()?).as_slice() {
                [operator, path] if parts[0].kind() == "unary_expression" => {
                    let [path] = &self.words(&[*path], source, flow)[..] else { return None };
                    self.test(text(*operator, source), path)
                }
                _ => self.sequence(parts, source, flow.blind()).and(None),
            },
            "command_substitution" | "process_substitution" => {
                self.value(node, source, flow);
                None
            }
            // A `case`, an expression, or what the grammar could not read: any command in it may have run.
            _ => {
                let flow = flow.at_most(Reach::Maybe);
                for part in parts {
                    self.branch(flow, |shell| shell.statement(*part, source, flow, &[]));
                }
                None
            }
        }
    }

    /// `break`, `continue` and `return` end only their own body.
    fn revive(&mut self, alive: Reach, body: &str) {
        if !body.contains("exit") && !self.scope.errexit {
            self.scope.alive = alive;
        } else if ["break", "continue", "return"].iter().any(|word| body.contains(word)) {
            self.scope.alive = self.scope.alive.max(alive.min(Reach::Maybe));
        }
    }

    fn condition(&mut self, nodes: &[Node<'_>], source: &str, flow: Flow) -> Success {
        let errexit = std::mem::take(&mut self.scope.errexit);
        let status = self.sequence(nodes, source, flow.blind());
        self.scope.errexit = errexit;
        status
    }

    fn conditional(&mut self, node: Node<'_>, source: &str, mut flow: Flow) -> Success {
        let is_clause = |part: &Node<'_>| matches!(part.kind(), "elif_clause" | "else_clause");
        for clause in [node].into_iter().chain(children(node).into_iter().filter(is_clause)) {
            let then = clause.children(&mut clause.walk()).find(|part| part.kind() == "then").map(|at| at.start_byte());
            let (condition, body): (Vec<_>, Vec<_>) = children(clause)
                .into_iter()
                .filter(|part| !is_clause(part))
                .partition(|part| then.is_some_and(|then| part.start_byte() < then));
            let status = self.condition(&condition, source, flow);
            let inner = flow.when(status, true);
            self.branch(inner, |shell| shell.sequence(&body, source, inner));
            flow = flow.when(status, false);
        }
        None
    }
}
