//! What the benchmarks share: throwaway projects, seeded text, and the cost of one command.
#![allow(dead_code, reason = "each benchmark uses its own part of this")]

#[path = "../../tests/support/mod.rs"]
pub(crate) mod support;

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Instant;

use support::Project;

/// Test runners start benchmarks too, unoptimised and without `--bench`.
pub(crate) fn is_benchmarking() -> bool {
    std::env::args().any(|argument| argument == "--bench")
}

/// Whether the words after `--` choose this part. With none, every part runs.
pub(crate) fn is_chosen(part: &str) -> bool {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    words.is_empty() || words.iter().any(|word| word == part)
}

/// About this many bytes, in lines of made-up words.
pub(crate) fn text(random: &mut fastrand::Rng, bytes: usize) -> String {
    let letter = |at: usize| match (at % 64, random.u8(..6)) {
        (63, _) => '\n',
        (_, 0) => ' ',
        _ => random.lowercase(),
    };
    (0..bytes).map(letter).chain(['\n']).collect()
}

/// Files of 0.2 to 4 kB, up to 50 in a folder.
pub(crate) fn write_files(project: &Project, random: &mut fastrand::Rng, folder: &str, count: usize) {
    for n in 0..count {
        let bytes = random.usize(200..4000);
        project.write(format!("{folder}/part{}/file{n}.md", n / 50), &text(random, bytes));
    }
}

pub(crate) fn write_skill(project: &Project, random: &mut fastrand::Rng, name: &str, files: usize) {
    let skill = format!("---\nname: {name}\ndescription: Use it for {name}.\n---\n{}", text(random, 3000));
    project.write(format!("skills/{name}/SKILL.md"), &skill);
    write_files(project, random, &format!("skills/{name}"), files - 1);
}

#[derive(Clone, Copy)]
pub(crate) struct Cost {
    pub(crate) wall: f64,
    /// User and system seconds of the process and of all below it that was waited for, as watchdogs and agents are.
    pub(crate) cpu: f64,
    /// Of the largest of those processes.
    pub(crate) peak_mib: f64,
}

impl Cost {
    /// What the command printed is left in the file `output` beside the repository.
    #[expect(clippy::zombie_processes, reason = "`wait4` collects it")]
    pub(crate) fn of(project: &Project, command: &mut Command) -> Self {
        let output = File::create(project.outside("output")).unwrap();
        command.stdout(output.try_clone().unwrap()).stderr(output);
        let started = Instant::now();
        let child = command.spawn().unwrap();
        // SAFETY: both structs hold only integers, and the child is ours.
        let (status, usage) = unsafe {
            let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
            libc::wait4(child.id().cast_signed(), &raw mut status, 0, &raw mut usage);
            (ExitStatus::from_raw(status), usage)
        };
        let wall = started.elapsed().as_secs_f64();
        assert!(status.success(), "{command:?}: {status}\n{:.6000}", printed(project));
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        let per_mib = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };
        let peak_mib = usage.ru_maxrss as f64 / f64::from(per_mib);
        Self { wall, cpu: seconds(usage.ru_utime) + seconds(usage.ru_stime), peak_mib }
    }

    /// Of each figure by itself.
    pub(crate) fn median(costs: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> f64| {
            let mut all: Vec<f64> = costs.iter().map(figure).collect();
            all.sort_by(f64::total_cmp);
            all[all.len() / 2]
        };
        Self { wall: median(|it| it.wall), cpu: median(|it| it.cpu), peak_mib: median(|it| it.peak_mib) }
    }
}

/// The output of the last command that was measured.
pub(crate) fn printed(project: &Project) -> String {
    fs::read_to_string(project.outside("output")).unwrap()
}

/// The new sessions of the latest run. Only the report's head is read: Linux counts a parent's peak memory as its child's.
pub(crate) fn spent(project: &Project) -> usize {
    let report = std::io::BufReader::new(File::open(project.root().join(".skilltest/latest/report.json")).unwrap());
    let spent =
        std::io::BufRead::lines(report).find_map(|line| Some(line.ok()?.strip_prefix("\"spent\": ")?.to_owned()));
    let spent: serde_json::Value = serde_json::from_str(spent.unwrap().trim_end_matches(',')).unwrap();
    spent["sessions"].as_u64().unwrap() as usize
}
