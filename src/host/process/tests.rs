//! What no host can show from outside. The rest is in `tests/cli/processes.rs`.

use std::fs;

use super::*;

/// libtest owns `main` in the unit tests, so their executable becomes a watchdog before it.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn serve() {
        serve_if_watchdog();
    }
    serve
};

const LONG: Duration = Duration::from_secs(60);

async fn scratch() -> Scratch {
    let scratch = Scratch::new().await.unwrap();
    fs::create_dir(scratch.path().join(Places::WORKSPACE)).unwrap();
    scratch
}

#[tokio::test]
async fn a_dropped_run_ends_its_tree_and_leaves_the_folder_usable() {
    let scratch = scratch().await;
    let (root, file) = (scratch.path().to_owned(), scratch.path().join("workspace/pid"));
    let started = async {
        while !file.exists() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        ended = scratch.shell("sleep 60 & echo $! >new; mv new pid; wait", LONG) => panic!("{ended:?}"),
        () = started => {}
    }
    let alive = scratch.shell("kill -0 $(cat pid) 2>/dev/null && echo alive || echo gone", LONG).await;
    assert_eq!(alive, Ok((Exit::Code(0), "gone".to_owned())));
    drop(scratch);
    assert!(!root.exists());
}

#[tokio::test]
async fn a_shell_command_gives_its_ending_and_both_streams() {
    let scratch = scratch().await;
    assert_eq!(scratch.shell("echo a; echo b >&2; exit 3", LONG).await, Ok((Exit::Code(3), "a\nb".to_owned())));
    assert_eq!(scratch.shell("kill -9 $$", LONG).await, Ok((Exit::Signal(9), String::new())));
    assert_eq!(scratch.shell("sleep 60", Duration::from_millis(50)).await.unwrap().0, Exit::TimedOut);
    let (exit, output) = scratch.shell("fi", LONG).await.unwrap();
    assert!(exit == Exit::Code(2) && output.contains("unexpected"), "{exit} {output}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn output_that_cannot_be_written_ends_the_program_with_a_fault() {
    let scratch = scratch().await;
    let args = vec!["-c".into(), "echo words; exec sleep 600".into()];
    let program = Program { path: "/bin/sh".into(), args, cwd: scratch.path().to_owned(), ..Program::default() };
    let (stdout, stderr) = ("/dev/full".into(), scratch.path().join("stderr"));
    let watch = Watch { timeout: LONG, stdout, stderr, secrets: &Secrets::default(), stop_when: None };
    let fault = scratch.run(&program, watch).await.unwrap_err();
    assert!(fault.help.as_ref().is_some_and(|help| help.contains("the disk is full")), "{fault:?}");
}

#[tokio::test]
async fn runs_can_move_between_threads() {
    let run = tokio::spawn(async { scratch().await.shell("echo moved", LONG).await });
    assert_eq!(run.await.unwrap(), Ok((Exit::Code(0), "moved".to_owned())));
}
