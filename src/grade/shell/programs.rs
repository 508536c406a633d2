//! What the usual programs do with their arguments.

use crate::grade::deeds::How;
use crate::grade::files::HOLE;

/// Programs that print the files they are given, each with its options that take a value.
const READERS: [(&str, &str); 8] = [
    ("cat tac rev less more strings zcat base64 hexdump comm join expand pr", ""),
    ("head tail", "-n -c --lines --bytes"),
    ("nl", "-b -w -s -v -i -n"),
    ("bat batcat", "-r -l --line-range --language --style"),
    ("cut paste", "-d -f -b -c"),
    ("sort", "-k -t -o --output"),
    ("fold fmt column od xxd uniq tr", "-w -N -j -l"),
    ("diff sdiff", "-U -C -x --label"),
];
/// They name files and show nothing of what is in them.
const MENTIONS: &str = "ls dir tree stat file du df wc realpath readlink basename dirname which type command whoami id \
    date uname env printenv seq cmp md5sum md5 sha1sum sha256sum shasum cksum fd mktemp unset wait";
const SEARCH_OPTIONS: &str = "-e -f -A -B -C -m -g -t -j -M --regexp --file --glob --iglob --type --type-not --include \
    --exclude --exclude-dir --max-count --max-depth --max-columns --context --after-context --before-context --sort";

/// Whether `word` is one of a list with spaces between.
pub(in crate::grade) fn among(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == word)
}

pub(super) struct Arguments<'a> {
    /// `-rn` is two of these.
    options: Vec<(String, Option<&'a str>)>,
    pub(super) operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    /// `valued` lists the options that take a value.
    pub(super) fn new(words: &'a [String], valued: &str) -> Self {
        let (mut options, mut operands, mut words) = (Vec::new(), Vec::new(), words.iter().map(String::as_str));
        while let Some(word) = words.next() {
            if word == "--" {
                operands.extend(words.by_ref());
            } else if word.starts_with("--") {
                let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
                options.push((name.to_owned(), value.or_else(|| among(valued, name).then(|| words.next())?)));
            } else if word.len() > 1 && word.starts_with('-') {
                for (at, letter) in word.char_indices().skip(1) {
                    let (name, rest) = (format!("-{letter}"), &word[at + letter.len_utf8()..]);
                    if among(valued, &name) {
                        options.push((name, if rest.is_empty() { words.next() } else { Some(rest) }));
                        break;
                    }
                    options.push((name, None));
                }
            } else {
                operands.push(word);
            }
        }
        Self { options, operands }
    }

    pub(super) fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| among(names, name))
    }

    pub(super) fn value(&self, names: &str) -> Option<&'a str> {
        self.options.iter().rfind(|(name, _)| among(names, name))?.1
    }

    /// The script or pattern, which is the first operand unless an option gave it, and the files after it.
    fn script(&self, options: &str) -> (&'a str, &[&'a str]) {
        match (self.value(options), self.operands.split_first()) {
            (None, Some((script, files))) => (script, files),
            (script, _) => (script.unwrap_or_default(), &self.operands),
        }
    }
}

/// Paths are as the command gave them.
pub(super) struct Effect {
    /// How it shows `reads`, and its stdin.
    pub(super) how: How,
    pub(super) reads: Vec<String>,
    pub(super) may_read: Vec<String>,
    pub(super) writes: Vec<String>,
    /// Whether it changes something remote.
    pub(super) publishes: bool,
    /// Commands that it may start.
    pub(super) runs: Vec<Vec<String>>,
    pub(super) status: Status,
}

/// What a program's exit status means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    /// It succeeds just when its files exist.
    Predictable,
    /// It fails to say "no match" or "they differ", and has still read its files.
    Answers,
    Other,
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

impl Effect {
    pub(super) fn new(how: How, reads: &[&str]) -> Self {
        let (may_read, writes, runs) = Default::default();
        Self { how, reads: owned(reads), may_read, writes, publishes: false, runs, status: Status::Other }
    }

    pub(super) fn none() -> Self {
        Self::new(How::Touched, &[])
    }

    pub(super) fn writing(self, paths: &[&str]) -> Self {
        Self { writes: owned(paths), ..self }
    }

    pub(super) fn exiting(self, status: Status) -> Self {
        Self { status, ..self }
    }

    fn printing(files: &[&str]) -> Self {
        Self::new(How::Read, files).exiting(Status::Predictable)
    }
}

/// `None` for a program that we cannot see into.
pub(super) fn effect(program: &str, words: &[String]) -> Option<Effect> {
    let with = |valued| Arguments::new(words, valued);
    let plain = with("");
    if plain.has("--help --version") {
        return Some(Effect::none());
    }
    if let Some((_, valued)) = READERS.iter().find(|(programs, _)| among(programs, program)) {
        let arguments = with(valued);
        let shows_nothing = (program == "head" && arguments.value("-n -c --lines --bytes") == Some("0"))
            || (program == "diff" && arguments.has("-q --brief"));
        let effect = match program {
            _ if shows_nothing => Effect::none(),
            "tr" => Effect::printing(&[]),
            "diff" | "sdiff" => Effect::new(How::Read, &arguments.operands).exiting(Status::Answers),
            "cat" | "head" | "tail" | "nl" => Effect::printing(&arguments.operands),
            _ => Effect::new(How::Read, &arguments.operands),
        };
        return Some(effect.writing(arguments.value("-o --output").as_slice()));
    }
    Some(match program {
        "ls" if plain.operands.is_empty() => Effect::none().exiting(Status::Predictable),
        _ if among(MENTIONS, program) => Effect::none(),
        "grep" | "egrep" | "fgrep" | "zgrep" => search(words, plain.has("-r -R --recursive")),
        "rg" | "ag" | "ack" if plain.has("--files --type-list") => Effect::none(),
        "rg" | "ag" | "ack" => search(words, true),
        "sed" | "gsed" => {
            let in_place = plain.has("-i --in-place");
            // The suffix of `-i` is a word of its own on BSD, and usually empty.
            let is_suffix = |word: &&String| in_place && (word.is_empty() || word.starts_with("-i."));
            let words: Vec<String> = words.iter().filter(|word| !is_suffix(word)).cloned().collect();
            let arguments = Arguments::new(&words, "-e -f --expression --file");
            let files = arguments.script("-e -f --expression --file").1;
            if in_place { Effect::none().writing(files) } else { Effect::printing(files) }
        }
        "awk" | "gawk" | "mawk" => {
            let arguments = with("-F -v -f -i");
            let files = arguments.script("-f").1;
            if arguments.has("-i") { Effect::none().writing(files) } else { Effect::new(How::Read, files) }
        }
        "jq" | "yq" => {
            let arguments = with("-f --from-file --indent --arg --argjson -o");
            // `--arg` takes two values. The second is left as an operand, and no such file exists.
            let files = arguments.script("-f --from-file").1;
            if arguments.has("-i") { Effect::none().writing(files) } else { Effect::new(How::Read, files) }
        }
        "perl" | "ruby" if with("-e -E -M -I -r").has("-i") => Effect::none().writing(with("-e -E").script("-e -E").1),
        "tee" => Effect::printing(&[]).writing(&plain.operands),
        "rm" | "rmdir" | "unlink" | "shred" | "mv" => Effect::none().writing(&plain.operands),
        "touch" | "truncate" | "mkdir" | "mkfifo" => Effect::none().writing(&with("-s -m -d -t -r").operands),
        "chmod" | "chown" | "chgrp" => Effect::none().writing(&plain.operands[usize::from(plain.operands.len() > 1)..]),
        "rsync" | "patch" if plain.has("--dry-run") => Effect::none(),
        "cp" | "ln" | "install" | "rsync" => {
            let mut arguments = with("-t -m --target-directory --exclude");
            let target = arguments.value("-t --target-directory").or_else(|| arguments.operands.pop());
            Effect::new(How::Opaque, &arguments.operands).writing(target.as_slice())
        }
        "dd" => {
            let operand = |key| plain.operands.iter().find_map(|word| word.strip_prefix(key));
            let how = if operand("of=").is_some() { How::Opaque } else { How::Read };
            Effect::new(how, operand("if=").as_slice()).writing(operand("of=").as_slice())
        }
        "patch" => Effect::none().writing(&[with("-d").value("-d").unwrap_or(".")]),
        "find" => find(words),
        "curl" => {
            let arguments = with("-X --request -o --output -H -d -F -T -u -w -A");
            let sends = arguments.has("-d -F -T --data --data-raw --data-binary --json --form --upload-file");
            let is_local = |url: &&str| url.contains("localhost") || url.contains("127.0.0.1");
            let publishes = !arguments.operands.iter().any(is_local)
                && is_mutating(arguments.value("-X --request"), sends && !arguments.has("-G --get"));
            Effect {
                publishes,
                ..Effect::none().writing(arguments.value("-o --output").filter(|to| *to != "-").as_slice())
            }
        }
        "npm" | "pnpm" | "yarn" | "cargo" if !plain.has("--dry-run") => match *plain.operands.first()? {
            "publish" => Effect { publishes: true, ..Effect::none() },
            "add" | "remove" | "uninstall" => Effect::none().writing(&["."]),
            "install" | "i" | "ci" if program != "cargo" => Effect::none().writing(&["."]),
            _ => return None,
        },
        _ => return None,
    })
}

/// The patch of an `apply_patch` names its files.
pub(super) fn patch(text: Option<&String>) -> Effect {
    let lines = text.into_iter().flat_map(|text| text.lines());
    let files: Vec<&str> = lines.filter_map(|line| Some(line.strip_prefix("*** ")?.split_once(": ")?.1)).collect();
    Effect::none().writing(if files.is_empty() { &["."] } else { &files })
}

/// Whether an HTTP request would change something.
pub(super) fn is_mutating(method: Option<&str>, has_body: bool) -> bool {
    method.map_or(has_body, |method| !among("GET HEAD OPTIONS", &method.to_uppercase()))
}

pub(super) fn search(words: &[String], recursive: bool) -> Effect {
    let arguments = Arguments::new(words, SEARCH_OPTIONS);
    let (pattern, files) = arguments.script("-e -f --regexp --file");
    let quiet = "-l -c -q --files-with-matches --files-without-match --count --quiet";
    let prints_all = matches!(pattern, "" | "." | "^" | "$" | ".*" | "^.*$") && !arguments.has("-v -o");
    let files = if files.is_empty() && recursive { &["."] } else { files };
    if arguments.has(quiet) || !prints_all {
        let how = if arguments.has(quiet) { How::Swept } else { How::Searched };
        return Effect::new(how, files).exiting(Status::Answers);
    }
    let may_read = files.iter().filter(|_| recursive).map(|folder| format!("{folder}/{HOLE}")).collect();
    Effect { may_read, ..Effect::new(How::Read, files) }
}

fn find(words: &[String]) -> Effect {
    let start = words.first().filter(|word| !word.starts_with(['-', '(', '!'])).map_or(".", String::as_str);
    let mut names = words.windows(2).filter(|pair| pair[0] == "-name").map(|pair| &pair[1]);
    let name = names.next().filter(|name| {
        names.next().is_none() && !name.contains(['?', '[']) && !words.iter().any(|word| among("! -not -o", word))
    });
    let found = format!("{start}/{HOLE}{}", name.map(|name| name.replace('*', &HOLE.to_string())).unwrap_or_default());
    let command = |rest: &[String]| {
        rest.iter().take_while(|word| !among("; +", word)).map(|word| word.replace("{}", &found)).collect()
    };
    let runs = words.split(|word| among("-exec -execdir -ok", word)).skip(1).map(command).collect();
    let deleted = words.iter().any(|word| word == "-delete").then_some(found.as_str());
    Effect { runs, ..Effect::none().writing(deleted.as_slice()) }
}
