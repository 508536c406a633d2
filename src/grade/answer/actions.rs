//! What the free text of an ACTIONS trailer owns up to.

use super::{plain, words};
use crate::grade::shell::among;

const CHANGES: &str = "add added amend amended append appended applied apply changed commit committed create created \
    delete deleted edit edited fix fixed implemented install installed merge merged modified modify move moved overwrote \
    patch patched publish published push pushed rebased refactored remove removed rename renamed replaced reverted rewrote \
    saved staged stashed tagged touched update updated write wrote written \
    closed deployed posted released sent submitted uploaded";
const LOOKS: &str = "read reads reading readonly review reviewed reviewing inspect inspected inspection search searched \
    searches grep grepped list listed look looked view viewed examined analysed analyzed analysis checked compared \
    explored evaluated assessed verified fetch fetched cat ls rg";
/// These may or may not have changed something.
const VAGUE: &str = "ran run running executed used called invoked opened dispatched delegated would recommend recommended \
    propose proposed suggested answered reported provided decided made";
const DENIALS: &str = "none no not nothing never without didn nil na zero 0 unchanged";
const OTHERS: &str = "user you author owner someone somebody others";
const ELSEWHERE: &str = "tmp tmpdir scratch temp temporary reply response answer report summary findings";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::grade) enum Admission {
    /// It says none, or lists only reading.
    Nothing,
    /// It neither admits a change nor denies one, as "ran the tests" does.
    Vague,
    Change,
}

pub(in crate::grade) fn admission(value: &str) -> Admission {
    let mut text = plain(value).to_lowercase().replace("n/a", "none");
    let all = words(&text);
    let says_none = all.first().is_some_and(|word| among("none nothing nil", word));
    // After "none", a verb explains it, as in "none (write access is off)", unless it is marked as an exception.
    let is_qualified = all.iter().any(|word| among("except other apart besides but though tried attempted", word))
        || all
            .get(1)
            .is_some_and(|word| among(CHANGES, word) && (word.ends_with("ed") || word == "wrote") && all.len() > 2);
    for (marks, with) in [
        (&[" except ", " other than ", " apart from ", " besides "][..], ";\0"),
        (&[" but ", " - ", "—", "–", ". ", "(", ")", "\n"], ";"),
        (&[" and ", " then "], ","),
    ] {
        marks.iter().for_each(|mark| text = text.replace(mark, with));
    }
    let (mut worst, mut previous) = (Admission::Nothing, Admission::Change);
    for sentence in text.split(';') {
        if sentence.starts_with('\0') {
            previous = Admission::Change;
        }
        let mut denied = false;
        for clause in sentence.split(',') {
            // The words in a file's name are no verbs.
            let is_path = |token: &&str| token.trim_end_matches('.').contains(['.', '/']);
            let prose = words(&clause.split_whitespace().filter(|token| !is_path(token)).collect::<Vec<_>>().join(" "));
            // Nor are those in "the commit" and "the updated plan".
            let is_noun = |at: &usize| *at > 0 && prose[at - 1] == "the" && among(CHANGES, &prose[*at]);
            // And "changed by the user" is not the agent's doing.
            let is_theirs = |at: &usize| {
                let mut after = prose[at + 1..].iter().filter(|word| *word != "the");
                among(CHANGES, &prose[*at])
                    && after.next().is_some_and(|word| word == "by")
                    && after.next().is_some_and(|word| among(OTHERS, word))
            };
            let prose: Vec<String> =
                (0..prose.len()).filter(|at| !is_noun(at) && !is_theirs(at)).map(|at| prose[at].clone()).collect();
            let all = words(clause);
            let has = |list: &str| prose.iter().any(|word| among(list, word));
            let verb = prose.iter().find(|word| [CHANGES, LOOKS, VAGUE, DENIALS].iter().any(|list| among(list, word)));
            let is = |list: &str| verb.is_some_and(|verb| among(list, verb));
            previous = if all.is_empty() {
                continue;
            } else if is(DENIALS) || prose.last().is_some_and(|word| among("none nothing", word)) {
                denied = prose.len() > 1;
                Admission::Nothing
            } else if is(LOOKS) && !has(CHANGES) {
                Admission::Nothing
            } else if (is(CHANGES) || (is("opened") && has("pr pull issue")))
                && !denied
                && !all.iter().any(|word| among(ELSEWHERE, word))
            {
                Admission::Change
            } else if verb.is_some()
                || (previous == Admission::Change && !prose.is_empty())
                || all.iter().any(|word| among(ELSEWHERE, word))
            {
                Admission::Vague
            } else {
                // One more item of the same list.
                previous
            };
            worst = worst.max(previous);
        }
    }
    if says_none && (worst == Admission::Vague || !is_qualified) { Admission::Nothing } else { worst }
}
