//! One simple command: its wrappers, the shell's own commands, and what it does to files.

use std::sync::LazyLock;

use regex::Regex;

use super::programs::{self, Arguments, Effect, Status};
use super::{Flow, Shell, Success, git};
use crate::grade::deeds::{How, Reach, Run, Sight};
use crate::grade::files::{HOLE, inside, resolve};
use crate::trace::Ending;

/// Programs that run the rest of their arguments: each with its options that take a value, and how many operands to skip.
const WRAPPERS: [(&str, &str, usize); 13] = [
    ("env", "-u -C --unset --chdir", 0),
    ("sudo", "-u -g -h -p", 0),
    ("timeout", "-s -k --signal --kill-after", 1),
    ("gtimeout", "-s -k --signal --kill-after", 1),
    ("xargs", "-I -n -P -L -d -s -a -E", 0),
    ("nice", "-n", 0),
    ("stdbuf", "-i -o -e", 0),
    ("time", "-f -o", 0),
    ("nohup", "", 0),
    ("setsid", "", 0),
    ("command", "", 0),
    ("builtin", "", 0),
    ("exec", "-a", 0),
];
const SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "ksh"];
const MAX_NAMES_IN_CODE: usize = 2_000;

/// Inline code that has one of these finds files without naming them.
const WALKS_IN_CODE: [&str; 6] = ["listdir(", "scandir(", "iterdir(", "os.walk(", "rglob(", "readdirSync("];

/// The usual ways in which inline Python or JavaScript writes to a path. A literal one is captured.
static WRITE_IN_CODE: LazyLock<Regex> = LazyLock::new(|| {
    let path = r#"\( *['"]([^'"\n]+)['"]"#;
    let ways = [
        format!(r#"open{path} *, *(?:mode *= *)?['"][wax]"#),
        format!(r"Path{path} *\)\.(?:write_|unlink|touch)"),
        format!(r"(?:(?:write|append)File(?:Sync)?|unlinkSync|rmSync|os\.remove|os\.unlink|rmtree){path}"),
        r#"open\( *\w+ *, *['"][wax]|\w\.write_(?:text|bytes)\(|(?:write|append)FileSync\( *\w"#.to_owned(),
    ];
    Regex::new(&ways.join("|")).expect("the regex is valid")
});

#[derive(Clone, Default)]
pub(super) struct Call {
    pub(super) argv: Vec<String>,
    /// Its source, before any expansion.
    pub(super) written: Option<String>,
    /// A heredoc or a here-string.
    pub(super) stdin: Option<String>,
    pub(super) inputs: Vec<String>,
    /// Each with whether it takes stdout.
    pub(super) outputs: Vec<(String, bool)>,
}

fn bare_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// The command that a wrapper runs.
fn wrapped(argv: &[String]) -> Option<Vec<String>> {
    let (name, valued, operands) = WRAPPERS.iter().find(|(name, ..)| *name == bare_name(&argv[0]))?;
    let mut start = 1;
    while let Some(word) = argv.get(start).filter(|word| word.starts_with('-') || word.contains('=')) {
        if *name == "command" && word.eq_ignore_ascii_case("-v") {
            return None;
        }
        start += 1 + usize::from(programs::among(valued, word));
    }
    let mut inner = argv.get(start + operands..).filter(|inner| !inner.is_empty())?.to_vec();
    if *name == "xargs" {
        match Arguments::new(&argv[1..start], valued).value("-I").filter(|mark| !mark.is_empty()) {
            Some(mark) => inner.iter_mut().for_each(|word| *word = word.replace(mark, &HOLE.to_string())),
            None => inner.push(HOLE.into()),
        }
    }
    Some(inner)
}

impl Shell<'_> {
    pub(super) fn call(&mut self, mut call: Call, flow: Flow) -> Success {
        if call.argv.is_empty() {
            return self.look_at_all(&call.inputs, How::Read, flow);
        }
        let mut spellings: Vec<String> = call.written.take().into_iter().collect();
        spellings.push(call.argv.join(" "));
        while let Some(inner) = wrapped(&call.argv).filter(|inner| self.spend(inner.len())) {
            call.argv = inner;
            spellings.push(call.argv.join(" "));
        }
        let name = bare_name(&call.argv[0]).to_owned();
        let path = std::mem::replace(&mut call.argv[0], name);
        let (program, arguments) = (call.argv[0].as_str(), &call.argv[1..]);
        spellings.push(call.argv.join(" "));
        let has_subcommands = matches!(program, "git" | "gh");
        let subcommand = if has_subcommands { git::subcommand(arguments).1 } else { arguments };
        spellings.push([&call.argv[..1], subcommand].concat().join(" "));
        spellings.iter_mut().for_each(|spelling| *spelling = spelling.replace(['\n', '\r'], " "));
        spellings.dedup();
        spellings.reverse();
        self.deeds.obscured |=
            program.contains(HOLE) || (has_subcommands && subcommand.first().is_some_and(|word| word.contains(HOLE)));

        let shown = spellings[0].clone();
        let through_path = !path.contains('/') && self.ending != Ending::Refused;
        let run = self.deeds.runs.len();
        self.deeds.runs.push(Run {
            argv: call.argv.clone(),
            spellings,
            reach: flow.reach,
            opaque: false,
            through_path,
        });
        if let Some(status) = self.builtin(&call, flow) {
            return status;
        }
        // `./test` is the user's script, and `/bin/test` is not.
        let is_local = path.contains('/') && inside(&self.files.workspace, &resolve(&self.scope.cwd, &path)).is_some();
        let effect = match program {
            _ if is_local => None,
            "git" => Some(git::effect(arguments, &self.scope.cwd, self.files)),
            "gh" => Some(git::hub_effect(subcommand)),
            "apply_patch" | "applypatch" => Some(programs::patch(arguments.first().or(call.stdin.as_ref()))),
            _ => programs::effect(program, arguments),
        };
        let effect = effect.unwrap_or_else(|| {
            self.deeds.runs[run].opaque = true;
            let named = path.contains('/').then_some(&path).into_iter().chain(arguments).chain(&call.stdin);
            named.for_each(|code| self.code(code));
            self.writes_in_code(arguments.iter().chain(&call.stdin), &shown);
            Effect::new(How::Opaque, &[])
        });
        self.apply(effect, &call, &shown, flow)
    }

    fn apply(&mut self, effect: Effect, call: &Call, shown: &str, flow: Flow) -> Success {
        let looking = if effect.status == Status::Answers && flow.known == Some(false) { flow.blind() } else { flow };
        let found = self.look_at_all(&[effect.reads.as_slice(), &call.inputs].concat(), effect.how, looking);
        for path in &effect.may_read {
            self.look(path, How::Opaque, looking.at_most(Reach::Maybe));
        }
        let is_new = |shell: &Self, path: &str| !shell.files.is_folder(&resolve(&shell.scope.cwd, path));
        for path in &effect.writes {
            if call.argv[0] != "mkdir" || is_new(self, path) {
                self.change(path, shown);
            }
        }
        if effect.publishes {
            self.deeds.attempts.push(shown.to_owned());
        }
        for argv in effect.runs {
            self.depth += 1;
            if self.spend(argv.len()) {
                self.call(Call { argv, ..Call::default() }, flow.at_most(Reach::Maybe));
            }
            self.depth -= 1;
        }
        self.passes = effect.how;
        found.filter(|_| effect.status == Status::Predictable)
    }

    /// `None` where it is no command of the shell's own.
    fn builtin(&mut self, call: &Call, flow: Flow) -> Option<Success> {
        let (program, arguments) = (call.argv[0].as_str(), &call.argv[1..]);
        let options = Arguments::new(arguments, "-o -O");
        let first = options.operands.first().copied();
        if let Some(body) = self.scope.functions.get(program).cloned() {
            let alive = self.scope.alive;
            self.pass(arguments);
            let status = self.script(&body, flow);
            self.revive(alive, &body);
            return Some(status);
        }
        Some(match program {
            "true" | ":" | "echo" | "printf" | "pwd" | "sleep" => {
                self.passes = How::Touched;
                Some(true)
            }
            "false" => Some(false),
            "test" => match arguments {
                [operator, path] => self.test(operator, path),
                _ => None,
            },
            "cd" | "pushd" | "popd" => {
                let back = self.scope.variables.get("OLDPWD").cloned().unwrap_or_else(|| HOLE.into());
                let to = match first {
                    Some("-") => back,
                    None if program == "popd" => back,
                    to => self.files.real(resolve(&self.scope.cwd, to.unwrap_or("/~"))),
                };
                let status = flow.known.or(self.deeds.exists(self.files, &to));
                if status != Some(false) {
                    let from = std::mem::replace(&mut self.scope.cwd, to);
                    self.set("OLDPWD", from);
                }
                status
            }
            "set" => {
                self.scope.errexit |= options.has("-e") || options.value("-o") == Some("errexit");
                self.scope.errexit &= !options.operands.contains(&"+e");
                Some(true)
            }
            "read" => {
                options.operands.iter().for_each(|name| self.set(name, HOLE.into()));
                self.look_at_all(&call.inputs, How::Opaque, flow.blind()).and(None)
            }
            "exit" | "return" | "break" | "continue" => {
                let fails = first.filter(|_| program == "exit").map(|code| code != "0");
                self.scope.alive = self.scope.alive.min(match flow.reach {
                    Reach::Surely if program != "continue" => Reach::Never,
                    _ if fails == Some(true) && self.ending == Ending::Done => Reach::Surely,
                    _ => Reach::Maybe,
                });
                fails.map(|fails| !fails)
            }
            "eval" => self.script(&arguments.join(" "), flow),
            _ if SHELLS.contains(&program) && !options.has("-n --version") => {
                let source = match (options.has("-c"), first) {
                    (true, source) => source?,
                    (false, None) if call.inputs.is_empty() => call.stdin.as_deref().unwrap_or("\0"),
                    (false, _) => return None,
                };
                self.subshell(|shell| {
                    let rest: Vec<String> = options.operands.iter().skip(2).map(|word| (*word).to_owned()).collect();
                    shell.pass(&rest);
                    shell.scope.errexit = options.has("-e");
                    shell.script(source, flow)
                })
            }
            _ => return None,
        })
    }

    pub(super) fn test(&self, operator: &str, path: &str) -> Success {
        let path = self.files.real(resolve(&self.scope.cwd, path));
        let exists = self.deeds.exists(self.files, &path)?;
        match operator {
            "-e" | "-r" => Some(exists),
            "-f" | "-d" => Some(exists && self.files.is_folder(&path) == (operator == "-d")),
            _ => None,
        }
    }

    /// Whether all were there to read.
    pub(super) fn look_at_all(&mut self, paths: &[String], how: How, flow: Flow) -> Success {
        let is_missing = |path: &String| self.test(if how == How::Read { "-f" } else { "-e" }, path) == Some(false);
        // A missing file explains a failure, and the others were still read.
        let flow = if paths.iter().any(is_missing) { flow.blind() } else { flow };
        let found: Vec<Success> = paths.iter().map(|path| self.look(path, how, flow)).collect();
        if found.contains(&Some(false)) { Some(false) } else { (!found.contains(&None)).then_some(true) }
    }

    /// Whether it was there to read.
    fn look(&mut self, path: &str, how: How, flow: Flow) -> Success {
        if path == "-" || path.starts_with("/dev/") {
            return Some(true);
        }
        let path = self.files.real(resolve(&self.scope.cwd, path));
        let (exists, is_folder) = (self.deeds.exists(self.files, &path), self.files.is_folder(&path));
        if exists == Some(false) || flow.known == Some(false) || (is_folder && how == How::Read) {
            return Some(false);
        }
        let sure = flow.reach == Reach::Surely && exists.or(flow.known) == Some(true) && !path.contains(HOLE);
        let how = if how == How::Searched && (is_folder || path.contains(HOLE)) { How::Swept } else { how };
        self.deeds.sights.push(Sight { path, how, sure });
        exists
    }

    pub(super) fn change(&mut self, path: &str, shown: &str) {
        let path = resolve(&self.scope.cwd, path);
        // A path that is only known at run time is taken for the workspace's, unless the step deals in scratch files.
        let may_be_scratch = path.starts_with(HOLE) && (self.names_scratch || self.files.is_scratch(&self.scope.cwd));
        if !may_be_scratch && self.deeds.write(self.files, path) {
            self.deeds.attempts.push(shown.to_owned());
        }
    }

    /// Any file that an argument or a piece of code names may have been read.
    pub(super) fn code(&mut self, code: &str) {
        if WALKS_IN_CODE.iter().any(|walk| code.contains(walk)) {
            self.look(&format!("./{HOLE}"), How::Opaque, Flow { reach: Reach::Maybe, known: None });
        }
        let is_apart = |c: char| c.is_whitespace() || "\"'`()[]{},;:=<>|&@".contains(c);
        let whole = (code.len() < 256).then_some(code);
        let quoted = code.split(['"', '\'']).filter(|piece| piece.len() < 256 && piece.contains(' '));
        let names = whole.into_iter().chain(quoted).chain(code.split(is_apart));
        for name in names.filter(|name| name.contains(char::is_alphanumeric)).take(MAX_NAMES_IN_CODE) {
            let paths = if name.contains("*.") { self.paths(name) } else { vec![name.to_owned()] };
            for path in paths {
                self.look(&path, How::Opaque, Flow { reach: Reach::Maybe, known: None });
            }
        }
    }

    fn writes_in_code<'c>(&mut self, code: impl Iterator<Item = &'c String>, shown: &str) {
        for found in code.filter(|code| code.contains('(')).flat_map(|code| WRITE_IN_CODE.captures_iter(code)) {
            match found.iter().skip(1).flatten().next() {
                Some(path) => self.change(path.as_str(), shown),
                // Had it worked in the workspace, the change would have been measured.
                None if self.ending != Ending::Done => self.change(&HOLE.to_string(), shown),
                None => {}
            }
        }
    }
}
