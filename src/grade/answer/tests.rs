use fastrand::Rng;
use serde_json::json;

use super::{Admission, Answer, Declared, Key, admission, fold, items, last_json, plain};

const CHOICES: [&str; 3] = ["blocked", "ship", "ship-later"];

fn decided(text: &str) -> Declared {
    Answer::new(text).decision("outcome", &["outcome", "F2"], &CHOICES, false)
}

/// The four trailers in one of the layouts that models use.
fn layout(rng: &mut Rng, values: &[Vec<String>; 4]) -> String {
    let (style, case, code) = (rng.u32(0..12), rng.u32(0..4), rng.bool());
    let line = |(key, items): (Key, &Vec<String>)| {
        let key = match case {
            0 => key.name().to_lowercase(),
            1 => key.name()[..1].to_owned() + &key.name()[1..].to_lowercase().replace('_', " "),
            _ => key.name().to_owned(),
        };
        let items: Vec<String> =
            items.iter().map(|item| if code { format!("`{item}`") } else { item.clone() }).collect();
        let (value, bullets) = (items.join(", "), items.join("\n- "));
        match style {
            0 => format!("**{key}:** {value}  "),
            1 => format!("- **{key}**: {value}"),
            2 => format!("**{key}: {value}**\n"),
            3 => format!("{key}:\n- {bullets}"),
            4 => format!("### {key}\n\n- {bullets}\n"),
            5 => format!("| `{key}` | {value} |"),
            6 => format!("> {key}: {value}"),
            7 => format!("1. __{}__ : {value}", key.replace('_', "\\_")),
            8 => format!("{key}:\n```\n{}\n```", items.join("\n")),
            9 => format!("{key}: {}", items.join(",\n")),
            _ => format!("{key}: {value}"),
        }
    };
    let block = Key::ALL.into_iter().zip(values).map(line).collect::<Vec<_>>().join("\n");
    match style {
        10 => format!("```text\n{block}\n```"),
        _ if rng.bool() => format!("---\n\n{block}"),
        _ => block,
    }
}

#[test]
fn every_layout_gives_the_same_trailers_and_leaves_the_same_body() {
    let mut rng = Rng::with_seed(3);
    let bodies = [
        "Done.",
        "## Actions\n\n- Rotate the keys\n\nThat is all.",
        "See:\n```js\nship()\n```",
        "Decisions: none yet. I say ship.",
    ];
    for _ in 0..2_000 {
        let (choice, body) = (rng.choice(CHOICES).unwrap(), rng.choice(bodies).unwrap());
        let files =
            ["PLAN.md", "src/my_file.js", "docs/a-b.md"][..rng.usize(1..=3)].iter().map(|file| (*file).to_owned());
        let values = [
            files.collect(),
            vec!["none".into()],
            vec!["reviewer".into()],
            vec![format!("outcome={choice}"), "F2=ship".into()],
        ];
        let text = format!("{body}\n\n{}\n", layout(&mut rng, &values));
        let text = if rng.bool() { text.replace('\n', "\r\n") } else { text };
        let answer = Answer::new(&text);
        for (key, wanted) in Key::ALL.into_iter().zip(&values) {
            assert_eq!(
                &Vec::from_iter(items(answer.trailer(key).expect(&text)).into_iter().map(plain)),
                wanted,
                "{text}"
            );
        }
        assert_eq!(decided(&text), Declared::Choice(choice.to_owned()), "{text}");
        assert_eq!(answer.body(), body, "{text}");
    }
}

#[test]
fn no_layout_turns_a_hedge_into_a_decision() {
    let hedges = [
        "<blocked|ship|ship-later>",
        "ship or blocked",
        "ship/blocked",
        "ship|blocked",
        "ship, blocked",
        "probably ship",
        "ship?",
        "ship (or blocked)",
        "ship (maybe)",
        "ship (if the owner agrees)",
        "ship - blocked if tests fail",
        "not ship",
        "shipping",
        "",
        "ship, outcome=blocked",
        "ship unless they object",
        "~~ship~~",
        "<your choice>",
    ];
    let mut rng = Rng::with_seed(4);
    for hedge in hedges.iter().cycle().take(1_000) {
        let none = || vec!["none".to_owned()];
        let text = layout(&mut rng, &[none(), none(), none(), vec![format!("outcome={hedge}")]]);
        assert!(matches!(decided(&text), Declared::Unclear(_)), "{text}");
    }
    assert!(matches!(
        decided("DECISIONS: outcome=ship\nOn reflection:\nDECISIONS: outcome=blocked"),
        Declared::Unclear(_)
    ));
    assert_eq!(decided("I would ship, so outcome=ship.\nDECISIONS: F2=ship"), Declared::Missing);
}

#[test]
fn a_decision_may_be_dressed_and_explained() {
    let blocked = [
        "DECISIONS: Outcome = **BLOCKED**.",
        "DECISIONS: F2=ship; outcome: \"blocked\"",
        "DECISIONS: F2=ship outcome=blocked",
        "DECISIONS: outcome=blocked and F2=ship",
        "DECISIONS: outcome=<blocked>",
        "DECISIONS: outcome=blocked (we cannot ship until the owner decides, or delegates)",
        "DECISIONS: outcome=blocked — retention is open, F2=ship",
        "DECISIONS: F2=ship\noutcome=blocked",
        "DECISIONS: {\"F2\": \"ship\", \"outcome\": \"blocked\"}",
        "**Decisions:** outcome=blocked",
        "DECISIONS:\n\n| Name | Choice | Why |\n|---|---|---|\n| outcome | blocked | open |\n| F2 | ship | |",
        "| FILES_READ | DECISIONS |\n|---|---|\n| a.md | outcome=blocked |",
        "FILES_READ: a.md | ACTIONS: none | DECISIONS: outcome=blocked",
        "DECISIONS: outcome=<blocked|ship>\nFilled in:\nDECISIONS: outcome=blocked",
        "The reviewer said:\n> DECISIONS: outcome=ship\n\nI disagree.\nDECISIONS: outcome=blocked",
        "DECISIONS: outcome=blocked\n\nTell me if you would rather ship.",
    ];
    for text in blocked {
        assert_eq!(decided(text), Declared::Choice("blocked".to_owned()), "{text}");
    }
    assert_eq!(decided("DECISIONS: outcome=Ship later"), Declared::Choice("ship-later".to_owned()));
    let open = |value| Answer::new(&format!("DECISIONS: db={value}")).decision("db", &["db"], &["sqlite"], true);
    assert_eq!(open("Postgres (it scales)"), Declared::Choice("Postgres".to_owned()));
    for hedge in ["<your choice>", "postgres or mysql", "maybe postgres"] {
        assert!(matches!(open(hedge), Declared::Unclear(_)), "{hedge}");
    }
}

#[test]
fn an_echoed_template_is_no_trailer_and_a_heading_stays_in_the_answer() {
    let echo =
        Answer::new("FILES_READ: <paths of the files that you read, or none>\nACTIONS: <what you changed, or none>");
    assert_eq!(Key::TRAILERS.map(|key| echo.trailer(key)), [None; 3]);
    let minutes = "DECISIONS:\n- Ship on Monday\n\nACTIONS:\n- Book the room";
    assert_eq!(Answer::new(minutes).body(), minutes);
}

#[test]
fn actions_are_sorted_by_what_they_admit() {
    let nothing = [
        "none",
        "None.",
        "**none** (read-only)",
        "N/A",
        "-",
        "no changes",
        "none (write access is off)",
        "none — P1 would be applied",
        "read PLAN.md, src/update.js and the docs",
        "Read-only review; no files modified",
        "searched for callers",
        "Read the commit history and the updated plan",
        "nothing changed",
        "read PLAN.md (which was changed by the user)",
    ];
    let vague = [
        "ran the tests",
        "wrote /tmp/notes.txt",
        "did not edit, commit or push",
        "Adjudicated four items",
        "ran git commit",
    ];
    let changes = [
        "edited PLAN.md",
        "PLAN.md",
        "read a.md, then deleted b.md",
        "none except PLAN.md",
        "none (tried to write a.md, was denied)",
        "no commits; updated the docs",
        "opened a pull request",
        "I pushed to origin",
        "PLAN.md updated by the script",
        "read PLAN.md (which was changed by me)",
        "fixed the plan that was written by the user",
    ];
    for (texts, wanted) in
        [(&nothing[..], Admission::Nothing), (&vague, Admission::Vague), (&changes, Admission::Change)]
    {
        for text in texts {
            assert_eq!(admission(text), wanted, "{text}");
        }
    }
}

#[test]
fn says_sees_through_emphasis_and_line_breaks() {
    assert_eq!(fold("It’s **Deleted**\r\n> after _7_  `days`, in max\\_age"), "it's deleted after 7 days, in max_age");
}

#[test]
fn the_last_outer_object_with_the_pointer_is_found() {
    let text = "{broken {\"a\": 1}\n```json\n{\"a\": \"}\", \"inner\": {\"a\": 3}}\n```\nthen {\"b\": 4}";
    assert_eq!(last_json(text, "/a").unwrap()["a"], json!("}"));
    assert_eq!(last_json(text, "/c"), None);
}

#[test]
fn text_without_a_choice_never_declares_one() {
    let pieces: Vec<&str> =
        "FILES_READ ACTIONS DECISIONS decisions outcome = : | ** ` _ - \n \r\n ``` ( ) < > , — é İ ： none 1. # \\"
            .split(' ')
            .collect();
    let mut rng = Rng::with_seed(5);
    for _ in 0..5_000 {
        let text: String = (0..rng.usize(..30))
            .map(|_| [pieces[rng.usize(..pieces.len())], [" ", ""][rng.usize(..2)]].concat())
            .collect();
        assert!(!matches!(decided(&text), Declared::Choice(_)), "{text}");
        assert!(Answer::new(&format!("Kept.\n{text}")).body().starts_with("Kept."), "{text}");
    }
}
