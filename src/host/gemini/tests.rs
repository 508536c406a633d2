use std::path::{Path, PathBuf};

use serde_json::json;

use super::stream::failure;
use super::{Chats, Exit, Stream, Trace};
use crate::host::cli::captured;
use crate::trace::{Act, Cause, Completeness, Ending};

fn chats(name: &str) -> Vec<PathBuf> {
    let files = ["main", "child"].map(|agent| captured::path(&format!("gemini/chats/{name}.{agent}.jsonl")));
    files.into_iter().filter(|file| file.exists()).collect()
}

fn trace(stream: &Path, chats: &[PathBuf]) -> Trace {
    Stream::read(stream).unwrap().into_trace(Chats::read(chats).unwrap())
}

#[test]
fn captured_streams_agree_with_what_was_served() {
    for (name, path, truth) in captured::all("gemini") {
        let exit = Exit::Code(truth["exit_code"].as_i64().unwrap().try_into().unwrap());
        let cause = Stream::read(&path).unwrap().fault(exit).map(|fault| fault.cause);
        assert_eq!(cause, (name == "http-401").then_some(Cause::Login), "{name}");
        let trace = trace(&path, &chats(&name));
        captured::assert_agrees(&name, &trace, &truth);
        assert_eq!(trace.complete, Completeness::ALL, "{name}");
    }
}

#[test]
fn a_command_is_refused_or_its_ending_is_unknown() {
    for (name, ending) in [("denied-write", Ending::Refused), ("edit-commit", Ending::Unknown)] {
        let steps = trace(&captured::path(&format!("gemini/{name}.jsonl")), &[]).steps;
        assert_eq!(steps.iter().find(|step| matches!(step.act, Act::Command { .. })).unwrap().ending, ending);
    }
}

#[test]
fn a_subagent_without_its_chat_proves_no_absence() {
    let (stream, chats) = (captured::path("gemini/subagent.jsonl"), chats("subagent"));
    for (kept, ending) in [(&chats[..0], Ending::Unknown), (&chats[..1], Ending::Done)] {
        let trace = trace(&stream, kept);
        assert_eq!((trace.complete, trace.steps[0].ending), (Completeness::default(), ending));
    }
}

#[test]
fn another_model_is_a_fallback_unless_the_choice_was_the_clis() {
    let chat = captured::lines(&[json!({ "model": "gemini-3-pro-customtools" }), json!({ "model": "gemini-3-flash" })]);
    let chats = Chats::read(&[chat.path().to_owned()]).unwrap();
    let causes = ["gemini-3-pro", "auto"].map(|asked| chats.fault(asked).map(|fault| fault.cause));
    assert_eq!(causes, [Some(Cause::ModelFallback), None]);
}

#[test]
fn a_limit_per_minute_is_not_a_spent_quota() {
    let said = "You exceeded your current quota. Please retry in 20s.";
    assert_eq!(failure(said).cause, Cause::RateLimit);
    assert_eq!(failure(&format!("TerminalQuotaError: {said}")).cause, Cause::Quota);
}

#[test]
fn a_damaged_stream_never_gives_other_tokens() {
    let mut random = fastrand::Rng::with_seed(8);
    for (name, path, truth) in captured::all("gemini") {
        for _ in 0..100 {
            let trace = trace(captured::damaged(&path, &mut random).path(), &chats(&name));
            assert!(trace.tokens.is_none_or(|tokens| tokens == captured::served(&truth)), "{name}");
            assert_eq!(trace.complete, Completeness::default(), "{name}");
        }
    }
}
