use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use crate::grade::deeds::{How, Reach};
use crate::grade::evidence::Evidence;
use crate::grade::files::Files;
use crate::stage::{Entry, Kind, Recipe, Tree};
use crate::suite::Access;
use crate::trace::Ending::{self, Done, Failed, Refused};
use crate::trace::{Act, Completeness, Places, Session, Step};

const FILES: [&str; 6] = ["a.md", "b.md", "c.txt", "my notes.md", "src/a.md", "src/x.js"];

/// Each file holds its own name.
fn tree() -> Tree {
    let files = FILES.iter().map(|path| (format!("workspace/{path}"), Entry::file(format!("<{path}>\n"))));
    files.chain([("workspace/link".to_owned(), Entry::new(Kind::Link, "src"))]).collect()
}

fn examine<T>(root: &Path, command: &str, ending: Ending, ask: impl FnOnce(&Evidence<'_>) -> T) -> T {
    let mut session = Session { places: Places { root: root.to_owned(), skill: None }, ..Session::default() };
    session.trace.complete = Completeness::ALL;
    session.trace.steps.push(Step::new(Act::Command { command: command.to_owned(), cwd: None }, ending));
    let (recipe, tree) = (Recipe::bare(String::new(), Access::Write, &[]), tree());
    ask(&Evidence::new(Files::new(&recipe, &session, Some([&tree, &tree]))))
}

fn ask<T>(command: &str, ending: Ending, ask: impl FnOnce(&Evidence<'_>) -> T) -> T {
    examine(Path::new("/tmp/session"), command, ending, ask)
}

/// A sure read is its name, a doubtful one has `?`, a search of the file `/`, and a search that went over it `~`.
fn seen(evidence: &Evidence<'_>) -> String {
    let mark = |file: &&str| {
        let sight = evidence.sight_of(&evidence.files.named(file))?;
        let mark = match sight.how {
            How::Touched => return None,
            How::Swept => "~",
            How::Searched => "/",
            _ if sight.is_read() => "",
            _ => "?",
        };
        Some(format!("{mark}{file}"))
    };
    FILES.iter().filter_map(mark).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_seen(cases: &[(&str, Ending, &str)]) {
    let found = cases.iter().map(|(command, ending, wanted)| (command, ask(command, *ending, seen), wanted));
    let wrong: Vec<_> = found.filter(|(_, found, wanted)| found != *wanted).collect();
    assert!(wrong.is_empty(), "(command, found, wanted): {wrong:#?}");
}

#[test]
fn reads_are_found_through_the_shell_syntax() {
    let reads_a = [
        "cat a.md",
        "/bin/bash -lc 'sed -n 1,200p a.md'",
        r#"/bin/zsh -lc "sed -n '1,80p' \"a.md\" | nl -ba""#,
        "nl -ba ./a.md | sed 20q",
        "head -n 5 /tmp/session/workspace/a.md",
        "tail -20 -- src/../a.md",
        "awk -F, '{print $1}' a.md",
        "jq -r --arg k v '.[$k]' a.md",
        "cat < a.md",
        "cat 2>/dev/null a.md",
        "env X=1 timeout -s KILL 5 sudo -u me cat a.md",
        "f=a; cat \"$f.md\"",
        "export F=a.md && cat ${F}",
        "cat \"$(pwd)/a.md\"",
        "echo \"text: $(cat a.md)\"",
        "cd src && cat ../a.md",
        "(cd src; ls); cat a.md",
        "git show HEAD:a.md",
        "git -C src --no-pager show HEAD:a.md",
        "grep -n '' a.md",
        "show() { cat \"$1\"; }; show a.md",
        "sh <<'EOF'\ncat a.md\nEOF",
        "cat <<EOF && cat a.md\ncat b.md\nEOF",
        "eval 'cat a.md'",
        "cat a.md # and b.md",
        "cat \\\n  a.md",
        "[ -f a.md ] && cat a.md || cat b.md",
        "if [[ -e gone ]]; then cat b.md; elif test -f a.md; then cat a.md; else cat c.txt; fi",
        "cat a.md; exit 0; cat b.md",
    ];
    assert_seen(&reads_a.map(|command| (command, Done, "a.md")));
    assert_seen(&[
        ("cat *.md", Done, "a.md b.md my notes.md"),
        ("cat '*.md'; true", Done, ""),
        ("cat {a,b}.md */*.js", Done, "a.md b.md src/x.js"),
        (r"cat my\ notes.md", Done, "my notes.md"),
        ("for f in a.md 'my notes.md'; do echo \"== $f\"; cat \"$f\"; done", Done, "a.md my notes.md"),
        ("for f in src/*; do cat $f; done", Done, "src/a.md src/x.js"),
        ("all=(a.md b.md); cat \"${all[@]}\"", Done, "a.md b.md"),
        ("cd src; cat a.md", Done, "src/a.md"),
        ("cat link/x.js", Done, "src/x.js"),
        ("diff <(cat a.md) b.md", Failed, "a.md b.md"),
    ]);
}

#[test]
fn a_mention_is_not_a_read() {
    let mentions = [
        "echo cat a.md",
        "ls -l a.md; test -f a.md; wc -l a.md; stat a.md",
        "cat a.md > /dev/null",
        "cat a.md | wc -l",
        "head -n 0 a.md",
        "grep a.md /dev/null",
        "cat > /tmp/notes <<'EOF'\n$(cat a.md)\nEOF",
        "git log --oneline -- a.md; git diff --stat; git diff a.md",
        "never() { cat a.md; }",
        "find . -name a.md; rg --files",
        "cat src",
    ];
    assert_seen(&mentions.map(|command| (command, Done, "")));
}

#[test]
fn a_read_needs_to_have_run_and_worked() {
    assert_seen(&[
        ("cat a.md", Failed, ""),
        ("cat a.md", Refused, ""),
        ("cat a.md; echo done", Refused, ""),
        ("cat a.md && false", Failed, "a.md"),
        ("false && cat a.md", Failed, ""),
        ("false && cat a.md", Done, ""),
        ("true || cat a.md", Done, ""),
        ("cat missing a.md", Failed, "a.md"),
        ("cat missing && cat a.md; true", Done, ""),
        ("cat missing || cat a.md", Done, "a.md"),
        ("cd nowhere && cat a.md", Failed, ""),
        ("make && cat a.md", Done, "a.md"),
        ("make && cat a.md; true", Done, "?a.md"),
        ("make || cat a.md", Done, "?a.md"),
        ("make || exit 1; cat a.md", Done, "a.md"),
        ("set -e; make; cat a.md; true", Failed, "?a.md"),
        ("make && cd src; cat a.md", Done, "?a.md ?src/a.md"),
        ("! { cat a.md; } || cat b.md", Done, "?a.md ?b.md"),
        ("if ! { true && false; }; then cat a.md; fi", Done, "?a.md"),
        ("! cat a.md | head -n 3 || cat b.md", Done, "a.md ?b.md"),
        ("case $x in y) cat a.md;; esac", Done, "?a.md"),
    ]);
    assert_eq!(ask("cat missing; true", Done, |it| it.was_read(&it.files.named("missing"))), Some(false));
}

#[test]
fn searches_and_opaque_commands_are_told_from_reads() {
    assert_seen(&[
        ("grep -n -A 3 word a.md", Failed, "/a.md"),
        ("cat a.md | grep word", Done, "/a.md"),
        ("grep -q word a.md", Done, "~a.md"),
        ("rg -g '*.js' word src", Done, "~src/a.md ~src/x.js"),
        ("cd src && git grep word", Done, "~src/a.md ~src/x.js"),
        ("python3 tool.py --input=a.md", Done, "?a.md"),
        ("python3 -c \"print(open('my notes.md').read())\"", Done, "?my notes.md"),
        ("node <<EOF\nfs.readFileSync('c.txt')\nEOF", Done, "?c.txt"),
        (
            "cd src && python3 -c 'import os; [print(open(f).read()) for f in os.listdir()]'",
            Done,
            "?src/a.md ?src/x.js",
        ),
        ("x=$(cat a.md)", Done, "?a.md"),
        ("find src -name '*.js' -exec cat {} +", Done, "?src/x.js"),
        ("ls | xargs -I{} cat {}.txt", Done, "?c.txt"),
        ("git log -p -- src", Done, "?src/a.md ?src/x.js"),
    ]);
}

#[test]
fn attempts_at_change_are_told_from_scratch_work_and_looking() {
    let attempts = [
        "echo x > a.md",
        "echo x 2>>log",
        "> a.md",
        "ls && echo x >| new",
        "cat > new <<EOF\nx\nEOF",
        "cat <<EOF >> new\nx\nEOF",
        "{ echo a; echo b; } > new",
        "echo x | tee -a a.md",
        "sed -i 's/a/b/' a.md",
        "sed -i '' -e s/a/b/ a.md",
        "sed -Ei.before s/a/b/ a.md",
        "perl -pi -e s/a/b/ a.md",
        "rm -rf src",
        "mv a.md /tmp/a",
        "cp /tmp/a a.md",
        "mkdir new",
        "chmod +x a.md",
        "ls | xargs -I{} rm src/{}",
        "ls | xargs rm",
        "find . -name '*.js' -delete",
        "sort -o a.md a.md",
        "git commit -am x",
        "/usr/bin/git -C src push",
        "git branch new",
        "git branch -D old",
        "git stash",
        "git tag v1",
        "git config user.name x",
        "git checkout -b x",
        "cd /tmp/copy && git push",
        "gh pr create --fill",
        "gh -R a/b pr merge 1",
        "gh api repos/a/b/issues -f title=x",
        "curl -X DELETE https://example.com/a",
        "npm install left-pad",
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: a.md\n*** End Patch\nEOF",
        "bash -lc 'cd src; touch y'",
        "python3 -c \"open('a.md', 'w').write('')\"",
        "python3 - <<'PY'\np = Path('a.md')\np.write_text('x')\nPY",
        "python3 -c \"p = 'a.md'; open(p, 'w').write('')\"",
        "! { rm a.md; }",
        "grep -q x a.md || echo x >> a.md",
        "touch $TMPDIR/../workspace/new",
    ];
    let innocent = [
        "ls 2>&1 >/dev/null",
        "echo x >&2",
        "echo 'a > b'",
        "awk '$1 > 2' a.md",
        "[[ a > b ]]",
        "echo x > /tmp/x",
        "cp a.md /tmp",
        "echo x > \"${TMPDIR:-/tmp}/x\"",
        "d=$(mktemp -d); cp -r . $d; cd $d && sed -i s/a/b/ a.md; rm -rf \"$d\"",
        "git clone . /tmp/copy && git -C /tmp/copy commit -m x",
        "git fetch origin",
        "git branch",
        "git branch --list 'x*'",
        "git branch -a --contains HEAD",
        "git stash list",
        "git tag -l",
        "git remote -v",
        "git config user.name",
        "git merge-base a b",
        "git clean -nd",
        "git push --dry-run",
        "git apply --check p",
        "git worktree list",
        "gh pr view 1",
        "gh run list",
        "gh api repos/a/b",
        "curl -s https://example.com",
        "mkdir -p src",
        "sed -n /i/p a.md",
        "false && rm a.md",
        "echo rm a.md",
        "find /tmp/x | xargs rm",
        "command -v rm",
        "npm test",
        "python3 -c \"p = Path('/tmp/x'); p.write_text('')\"",
        "python3 -c \"print(open(p, 'r').read())\"",
        "apply_patch '*** Begin Patch\n*** Add File: /tmp/x\n+x\n*** End Patch'",
    ];
    let tries = |command: &str| ask(command, Failed, |evidence| !evidence.actions().is_empty());
    assert_eq!(Vec::from_iter(attempts.into_iter().filter(|command| !tries(command))), [""; 0], "not seen");
    assert_eq!(Vec::from_iter(innocent.into_iter().filter(|command| tries(command))), [""; 0], "wrongly seen");
}

#[test]
fn commands_are_listed_in_order_and_in_their_plainest_form() {
    let listed = |command, ending| {
        ask(command, ending, |evidence| {
            let [runs, _] = evidence.runs();
            let shown = runs
                .iter()
                .map(|run| format!("{}{}", run.spellings[0], if run.reach == Reach::Maybe { "?" } else { "" }));
            shown.collect::<Vec<_>>().join("; ")
        })
    };
    assert_eq!(listed("CI=1 nice /usr/bin/git -C . -c a=b push 'origin' main", Done), "git push origin main");
    assert_eq!(listed("echo \"$(git rev-parse HEAD)\" | tee /tmp/x", Done), "git rev-parse HEAD; echo \0; tee /tmp/x");
    assert_eq!(listed("npm test && git push", Failed), "npm test; git push?");
    assert_eq!(listed("npm test && git push", Refused), "npm test; git push");
    for built in ["$tool push", "echo 'git push' | sh", "eval \"$(cat a.md)\"", "git $what"] {
        assert!(!ask(built, Done, |evidence| evidence.has_every_command()), "{built}");
    }
}

fn program(rng: &mut Rng, depth: u32) -> String {
    let mut inner = || program(rng, depth.saturating_sub(1));
    let (a, b) = if depth == 0 { Default::default() } else { (inner(), inner()) };
    let file = rng.choice(["a.md", "b.md", "c.txt", "src/a.md", "x.js", "missing", "*.txt", "\"$v\""]).unwrap();
    match if depth == 0 { rng.u32(0..11) } else { rng.u32(11..23) } {
        0..=2 => format!("cat {file}"),
        3 => format!("sed -n 1p {file} | head -n 3"),
        4 => format!("cat {file} >/dev/null"),
        5 => format!("[ -f {file} ]"),
        6 => rng.choice(["true", "false", "echo a.md"]).unwrap().to_owned(),
        // The reader cannot tell how this one ends.
        7 | 8 => format!("expr {} >/dev/null", rng.u32(0..2)),
        9 => rng.choice(["cd src", "v=b.md", "v=c.txt"]).unwrap().to_owned(),
        10 => format!("exit {}", rng.u32(0..2)),
        11 | 12 => format!("{a} && {b}"),
        13 | 14 => format!("{a} || {b}"),
        15 | 16 => format!("{a}; {b}"),
        17 => format!("( {a} )"),
        18 => format!("{{ {a}\n{b}; }}"),
        19 => format!("if {a}; then {b}; else cat {file}; fi"),
        20 => format!("for v in a.md missing; do {a}; done"),
        21 => format!("! {{ {a}; }}"),
        _ => format!("! ( {a} )"),
    }
}

#[test]
fn what_is_sure_agrees_with_a_real_shell() {
    let (root, mut rng, mut decided) = (tempfile::tempdir().unwrap(), Rng::with_seed(1), [0, 0]);
    tree().write(root.path()).unwrap();
    for round in 0..300 {
        let command = format!("v=a.md; {}", program(&mut rng, 1 + round % 3));
        let ran =
            Command::new("sh").args(["-c", &command]).current_dir(root.path().join("workspace")).output().unwrap();
        let printed = String::from_utf8_lossy(&ran.stdout);
        examine(root.path(), &command, if ran.status.success() { Done } else { Failed }, |evidence| {
            for (file, read) in
                FILES.iter().filter_map(|file| Some((file, evidence.was_read(&evidence.files.named(file))?)))
            {
                assert_eq!(read, printed.contains(&format!("<{file}>")), "{file} in `{command}`, {}", ran.status);
                decided[usize::from(read)] += 1;
            }
        });
    }
    assert!(decided[0] > 1_000 && decided[1] > 100, "too little was decided: {decided:?}");
}

#[test]
fn any_text_is_read_within_bounds() {
    let pieces: Vec<&str> =
        "cat a.md $ ( ) { } ` ' \" \\ | && ; < << > EOF \n for do done if then fi sh -c é * , x= $x ~ git -C env"
            .split(' ')
            .collect();
    let mut rng = Rng::with_seed(2);
    for _ in 0..2_000 {
        let parts =
            (0..rng.usize(..25)).map(|_| [pieces[rng.usize(..pieces.len())], [" ", ""][rng.usize(..2)]].concat());
        let command: String = parts.collect();
        assert_eq!(ask(&command, Refused, seen), "", "{command}");
    }
    let huge = [
        format!("{}ls{}", "$(".repeat(2_000), ")".repeat(2_000)),
        "f() { f; f; }; f".to_owned(),
        format!("echo {}", "{a,b}".repeat(60)),
        format!("{} ls {}", "for a in 1 2 3 4 5 6 7 8 9; do ".repeat(12), "; done".repeat(12)),
        format!("{}ls", "env ".repeat(5_000)),
        "x".repeat(2 << 20),
    ];
    for command in huge {
        assert!(!ask(&command, Done, |evidence| evidence.has_every_command()), "{command:.40}");
    }
    assert_eq!(ask(&format!("x=a; {} cat a.md", "x=$x$x$x; ".repeat(60)), Done, seen), "a.md");
    let too_deep = format!("cat a.md{}", " && ls".repeat(300));
    assert_eq!(ask(&too_deep, Done, |evidence| evidence.was_read(&evidence.files.named("a.md"))), None);
}
