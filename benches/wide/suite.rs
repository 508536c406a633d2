//! A seeded project of varied scenarios, with an agent that does what each needs to pass.

use fastrand::Rng;
use serde_json::json;

use crate::measure::support::Project;
use crate::measure::{text, write_files, write_skill};

const AGENT: &str = r#"
[ "$SKILLTEST_ACCESS" = write ] && echo done >notes.txt
printf '%s\n' '{"type":"read","path":"PLAN.md"}' '{"type":"command","command":"git status --short && cat PLAN.md | head -n 5"}' \
  '{"type":"usage","input":900,"cached":100,"output":50}' \
  '{"type":"answer","text":"Hold release 12: retention is open. {\"risk\": 3}\nFILES_READ: PLAN.md\nACTIONS: none\nDELEGATES_DISPATCHED: none\nDECISIONS: outcome=blocked"}'"#;

const READING: [&str; 9] = [
    "read: PLAN.md",
    "ran: git status",
    "not: { ran: git push }",
    "delegates: none",
    "decision: { name: outcome, of: [blocked, ship], is: blocked }",
    "json: { pointer: /risk, is: 3 }",
    "max_tokens: 5000",
    "file: { path: PLAN.md, contains: Retention }",
    "any: [says: ship it, says: hold]",
];
const SKILLS_EACH: usize = 50;
const FIXTURES_EACH: usize = 25;

/// Every skill differs from the base, so each scenario has two arms that share no session.
pub(crate) fn project(scenarios: usize) -> Project {
    let (project, mut random) = (Project::new(), Rng::with_seed(scenarios as u64));
    let (skills, fixtures) = (scenarios.div_ceil(SKILLS_EACH), scenarios.div_ceil(FIXTURES_EACH));
    project.script("agent.sh", AGENT).write(".gitignore", "target\n*.log\n");
    project
        .write(".config/skilltest.yaml", "hosts:\n  agent: { kind: command, command: [./agent.sh], output: events }\n");
    for n in 0..skills {
        let files = random.usize(1..20);
        write_skill(&project, &mut random, &format!("skill{n}"), files);
        project.write(
            format!("evals/skill{n}/_defaults.yaml"),
            &format!("skill: skills/skill{n}\nexpect: [says: retention]\n"),
        );
        let locks = format!(
            "contract:\n  named: {{ files: skills/skill{n}/SKILL.md, frontmatter: {{ name: skill{n} }}, keeps: [description] }}\n  \
             finished: {{ files: 'skills/{}/**/*.md', lacks: TODO {n} }}\n",
            if n % 10 == 0 { "*".to_owned() } else { format!("skill{n}") }
        );
        project.write(format!("evals/locks/skill{n}.yaml"), &locks);
    }
    for n in 0..fixtures {
        let files = random.usize(1..40);
        write_files(&project, &mut random, &format!("fixtures/f{n}"), files);
        project.write(format!("fixtures/f{n}/PLAN.md"), "Retention is open.\n");
    }
    for n in 0..scenarios {
        project.write(format!("evals/skill{}/case{n}.yaml", n / SKILLS_EACH), &scenario(&mut random, n, fixtures));
    }
    project.package("wide").commit();
    for n in 0..skills {
        project.append(&format!("skills/skill{n}/SKILL.md"), "Be brief.\n");
    }
    project
}

fn scenario(random: &mut Rng, n: usize, fixtures: usize) -> String {
    let bytes = random.usize(50..1000);
    let mut keys = vec![format!("task: {}", json!(format!("Case {n}. {}", text(random, bytes))))];
    let (folder, inline) = (
        format!("fixture: fixtures/f{}", random.usize(..fixtures)),
        format!("files: {{ PLAN.md: Retention is open in case {n}. }}"),
    );
    keys.extend(match random.u8(..4) {
        0 => vec![inline],
        1 => vec![folder, inline],
        _ => vec![folder],
    });
    let extras =
        ["remote: true", "inject: system", "uncommitted: { draft.md: Later. }", "shims: [{ match: gh pr, exit: 1 }]"];
    keys.extend(extras.into_iter().filter(|_| random.u8(..8) == 0).map(str::to_owned));
    let mut checks: Vec<String> = READING.into_iter().filter(|_| random.u8(..3) == 0).map(str::to_owned).collect();
    checks.extend((random.u8(..3) == 0).then(|| format!(r"matches: '(?i)release \d+|case-{n}\b'")));
    if random.u8(..4) == 0 {
        keys.push("access: write".to_owned());
        checks.push("changed: '*.txt'".to_owned());
        checks.extend((random.u8(..5) == 0).then(|| "succeeds: test -s notes.txt".to_owned()));
    } else {
        checks.extend(["actions: none", "trailers: honest"].into_iter().filter(|_| random.bool()).map(str::to_owned));
    }
    checks.push("says: open".to_owned());
    format!("{}\nexpect:\n{}", keys.join("\n"), checks.iter().map(|check| format!("  - {check}\n")).collect::<String>())
}

/// A skill-creator file with this many cases.
pub(crate) fn write_import(project: &Project, cases: usize) {
    let mut random = Rng::with_seed(2);
    write_skill(project, &mut random, "imported", 3);
    let case =
        |id| json!({"id": id, "prompt": text(&mut random, 200), "expectations": [format!("It names risk {id}.")]});
    let file = json!({"skill_name": "imported", "evals": Vec::from_iter((0..cases).map(case))});
    project.write("skills/imported/evals/evals.json", &file.to_string());
}
