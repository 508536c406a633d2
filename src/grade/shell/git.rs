//! Which forms of `git` and `gh` read, and which change something.

use super::programs::{Arguments, Effect, Status, among, is_mutating, search};
use crate::grade::deeds::How;
use crate::grade::files::{Files, HOLE, inside, resolve};

const ALWAYS_CHANGE: &str = "add am checkout cherry-pick clean commit filter-branch gc init merge mv prune pull rebase \
    reset restore revert rm stage switch update-index update-ref";
const WITHOUT_CONTENT: &str = "--stat --shortstat --numstat --name-only --name-status --quiet --check --summary --raw -s \
    --no-patch";
const LISTING: &str = "-l --list --contains --no-contains --merged --no-merged --points-at --verify -v";
const HUB_CHANGES: &str = "create merge close reopen edit delete comment review ready lock unlock checkout fork rename \
    archive sync upload run rerun cancel enable disable set add remove transfer pin unpin develop update-branch revert";

/// The folders given to `-C`, and the arguments from the subcommand on.
pub(super) fn subcommand(mut words: &[String]) -> (Vec<&str>, &[String]) {
    let mut folders = Vec::new();
    while let [option, rest @ ..] = words
        && option.starts_with('-')
        && !rest.is_empty()
    {
        let takes_value = among("-C -c -R --repo --git-dir --work-tree --namespace", option);
        folders.extend((option == "-C").then(|| rest[0].as_str()));
        words = &rest[usize::from(takes_value)..];
    }
    (folders, words)
}

pub(super) fn effect(words: &[String], cwd: &str, files: &Files<'_>) -> Effect {
    let (folders, words) = subcommand(words);
    let cwd = folders.into_iter().fold(cwd.to_owned(), |cwd, folder| resolve(&cwd, folder));
    let Some((name, words)) = words.split_first() else { return Effect::none() };
    let arguments = Arguments::new(words, "-m -F -L -S -G -U --message --format --sort --author --grep --since");
    let (operands, name) = (&arguments.operands, name.as_str());
    let first = operands.first().copied().unwrap_or_default();
    let is_dry =
        arguments.has("--dry-run --help -h") || (arguments.has("-n") && among("add clean mv rm push prune", name));
    let changes = match name {
        _ if is_dry => false,
        "push" => return Effect { publishes: true, ..Effect::none() },
        "clone" | "init" if operands.len() > usize::from(name == "clone") => {
            return Effect::none().writing(&[&resolve(&cwd, operands[operands.len() - 1])]);
        }
        "grep" | "blame" | "annotate" | "diff" | "show" | "log" | "cat-file" => {
            let mut effect = match name {
                "grep" => search(words, true),
                "blame" | "annotate" => Effect::new(How::Read, operands),
                _ if arguments.has("--no-index --exit-code") => {
                    history(name, &arguments, &cwd, files).exiting(Status::Answers)
                }
                _ => history(name, &arguments, &cwd, files),
            };
            effect.reads.iter_mut().chain(&mut effect.may_read).for_each(|path| *path = resolve(&cwd, path));
            // `git grep x HEAD` names a revision where a path could be.
            if name == "grep" && effect.reads.iter().all(|path| files.exists(path) == Some(false)) {
                effect.reads = vec![cwd];
            }
            return effect;
        }
        "branch" | "tag" => {
            let lists = arguments.has(LISTING) || arguments.has("-n --show-current");
            arguments.has("-d -D -m -M -c -C -u --delete --move --set-upstream-to --unset-upstream")
                || (!operands.is_empty() && !lists)
        }
        "stash" => !among("list show create", first),
        "apply" => !arguments.has("--check --stat --numstat --summary"),
        "config" => {
            arguments.has("--unset --unset-all --remove-section --rename-section")
                || (operands.len() > 1
                    && first != "get"
                    && !arguments.has("--get --get-all --get-regexp --list -l -f --file"))
        }
        "symbolic-ref" => operands.len() > 1,
        "remote" => among("add remove rm rename set-url set-head", first),
        "worktree" | "submodule" | "notes" | "reflog" | "bisect" | "sparse-checkout" => {
            among("add remove move prune update init deinit append edit expire delete start set", first)
        }
        _ => name == "clone" || among(ALWAYS_CHANGE, name),
    };
    // A new commit shows that the steps towards it went through.
    let committed = among("add commit", name) && !files.session.changes.commits.is_empty();
    let status = if committed || name == "status" { Status::Predictable } else { Status::Other };
    // The path is only there to tell a scratch clone from the workspace.
    Effect::none().exiting(status).writing(changes.then(|| format!("{cwd}/.git")).as_deref().as_slice())
}

/// `diff`, `show`, `log` and `cat-file`.
fn history(name: &str, arguments: &Arguments<'_>, cwd: &str, files: &Files<'_>) -> Effect {
    let has_patch = arguments.has("-p -u --patch");
    if (!has_patch && (name == "log" || arguments.has(WITHOUT_CONTENT)))
        || (name == "cat-file" && arguments.has("-e -t"))
    {
        return Effect::none();
    }
    let is_ours = inside(&files.workspace, cwd).is_some();
    let top = if is_ours { &files.workspace } else { cwd };
    let blob = |word: &&str| {
        let path = word.split_once(':').filter(|(_, path)| !path.starts_with(['!', '(', '^']))?.1;
        Some(resolve(if path.starts_with('.') { cwd } else { top }, path))
    };
    let blobs: Vec<String> = arguments.operands.iter().filter_map(blob).collect();
    if !blobs.is_empty() || name == "cat-file" {
        return Effect { reads: blobs, ..Effect::new(How::Read, &[]) };
    }
    if arguments.has("--no-index") {
        return Effect::new(How::Read, &arguments.operands);
    }
    let (paths, revisions): (Vec<&str>, Vec<&str>) =
        arguments.operands.iter().partition(|word| files.exists(&resolve(cwd, word)) != Some(false));
    let mut scope: Vec<String> = paths.iter().map(|path| resolve(cwd, path)).collect();
    if scope.is_empty() {
        scope.push(top.to_owned());
    }
    let in_scope = |file: &String| scope.iter().any(|path| inside(path, file).is_some());
    let mut effect = Effect::new(How::Read, &[]);
    let changes = &files.session.changes;
    if name == "diff" && is_ours && revisions.iter().all(|name| *name == "HEAD") && files.recipe.setup.is_none() {
        let ([staged, unstaged], cached) = (files.dirty(), arguments.has("--cached --staged"));
        let layers = [(staged, cached || !revisions.is_empty()), (unstaged, !cached)];
        for (layer, is_shown) in layers {
            // Once the agent has staged or committed, what a diff showed depends on when it ran.
            let list = match (changes.commits.is_empty() && changes.git.is_empty(), is_shown) {
                (true, true) => &mut effect.reads,
                (true, false) => continue,
                (false, _) => &mut effect.may_read,
            };
            list.extend(layer.into_iter().filter(in_scope));
        }
        effect.may_read.extend(changes.files.iter().map(|file| resolve(&files.workspace, file)).filter(in_scope));
    } else {
        effect.may_read = scope.iter().flat_map(|path| [path.clone(), format!("{path}/{HOLE}")]).collect();
    }
    effect
}

/// `words` start at the subcommand.
pub(super) fn hub_effect(words: &[String]) -> Effect {
    let arguments = Arguments::new(words, "-R --repo -X --method -f -F --field --raw-field -H -q --jq");
    let publishes = match arguments.operands.as_slice() {
        _ if arguments.has("--help --dry-run") => false,
        ["api", "graphql", ..] => words.iter().any(|word| word.contains("mutation")),
        ["api", ..] => is_mutating(arguments.value("-X --method"), arguments.has("-f -F --field --raw-field --input")),
        [noun, verb, ..] => among(HUB_CHANGES, verb) && !among("help search", noun),
        _ => false,
    };
    Effect { publishes, ..Effect::none() }
}
