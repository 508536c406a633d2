//! `report.html` in headless Chromium. The tests are listed as ignored unless it is on `PATH` or named by `CHROMIUM`.

mod support;

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, ExitCode, Stdio};

use libtest_mimic::{Arguments, Trial};
use serde_json::{Value, json};
use support::Project;
use support::puppet::FOLLOWS_SKILL;

fn main() -> ExitCode {
    let tests: [(&str, fn()); 3] = [
        ("the_page_shows_a_run_in_light_dark_and_narrow", the_page_shows_a_run_in_light_dark_and_narrow),
        ("hostile_text_is_inert", hostile_text_is_inert),
        ("five_thousand_cells_render_and_filter", five_thousand_cells_render_and_filter),
    ];
    let trial = |(name, test): (&str, fn())| {
        let run = move || {
            test();
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(chromium().is_none())
    };
    libtest_mimic::run(&Arguments::from_args(), tests.map(trial).into()).exit_code()
}

fn chromium() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let mut found = std::env::split_paths(&path).flat_map(|folder| names.map(|name| folder.join(name)));
    std::env::var_os("CHROMIUM").map(PathBuf::from).or_else(|| found.find(|program| program.is_file()))
}

/// The latest report, driven over the DevTools pipe: JSON messages that each end with a zero byte.
struct Page {
    browser: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    events: Vec<Value>,
}

impl Page {
    fn open(project: &Project) -> Self {
        let mut command = project.program("sh");
        command.args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#]);
        command.arg(chromium().expect("Chromium is not on PATH; name it with CHROMIUM"));
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --remote-debugging-pipe";
        command.args(flags.split_whitespace()).arg("--host-resolver-rules=MAP * ~NOTFOUND");
        command.arg(format!("--user-data-dir={}", project.outside("profile").display()));
        // Chromium's own sandbox does not start as root.
        command.args((project.exec(project.program("id").arg("-u")).stdout.trim() == "0").then_some("--no-sandbox"));
        let mut browser = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(browser.stdout.take().unwrap());
        let mut page = Self { browser, replies, session: Value::Null, events: Vec::new() };

        let target = page.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        page.session =
            page.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take();
        for domain in ["Runtime", "Log", "Network", "Page"] {
            page.call(&format!("{domain}.enable"), json!({}));
        }
        page.events.clear();
        let url = format!("file://{}/.skilltest/latest/report.html", project.root().display());
        page.call("Page.navigate", json!({"url": url}));
        page.eval("new Promise((done) => document.readyState == 'complete' ? done() : addEventListener('load', () => done()))");
        page
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut message = json!({"id": 1, "method": method, "params": params});
        if !self.session.is_null() {
            message["sessionId"] = self.session.clone();
        }
        self.browser.stdin.as_ref().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            let mut reply: Value = serde_json::from_slice(bytes.strip_suffix(b"\0").expect("Chromium ended")).unwrap();
            if reply["id"] == 1 {
                assert!(reply["error"].is_null() && reply["result"]["exceptionDetails"].is_null(), "{reply:#}");
                return reply["result"].take();
            }
            self.events.push(reply);
        }
    }

    fn eval(&mut self, script: &str) -> Value {
        let params = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        self.call("Runtime.evaluate", params)["result"]["value"].take()
    }

    fn count(&mut self, selector: &str) -> u64 {
        self.eval(&format!("document.querySelectorAll('{selector}').length")).as_u64().unwrap()
    }

    #[track_caller]
    fn shows(&mut self, selector: &str, text: &str) {
        let shown =
            self.eval(&format!("[...document.querySelectorAll('{selector}')].map((it) => it.innerText).join('\\n')"));
        assert!(shown.as_str().unwrap().contains(text), "no {text:?} in {selector}: {shown}");
    }

    fn open_everything(&mut self) {
        self.eval(
            "document.querySelectorAll('.row button').forEach((it) => it.click());
             document.querySelectorAll('details').forEach((it) => (it.open = true));
             new Promise((done) => setTimeout(done))",
        );
    }

    /// Nothing was logged or thrown, and nothing but the page itself was asked for.
    fn was_quiet(mut self) {
        self.eval("0");
        let events = |method: &str| self.events.iter().filter(|event| event["method"] == method).collect::<Vec<_>>();
        for method in ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"] {
            assert_eq!(events(method), [] as [&Value; 0]);
        }
        let requests = events("Network.requestWillBeSent");
        let urls = requests.iter().map(|event| event["params"]["request"]["url"].as_str().unwrap());
        let urls: Vec<&str> = urls.filter(|url| !url.starts_with("data:")).collect();
        assert!(matches!(urls[..], [only] if only.ends_with("/report.html")), "{urls:?}");
    }
}

impl Drop for Page {
    /// Chromium leaves when its pipe closes, which `wait` does.
    fn drop(&mut self) {
        let _ = self.browser.wait();
    }
}

fn the_page_shows_a_run_in_light_dark_and_narrow() {
    let project = Project::with_puppet();
    project.puppet("flips", FOLLOWS_SKILL, "expect: [says: right, not: {says: oops}]").puppet(
        "holds",
        "use 50; say right",
        "",
    );
    project.spoil_skill().skilltest("run --hosts agent --runs 3").exits(1);
    let mut page = Page::open(&project);
    page.shows("h1", "candidate is worse than baseline in 1 of 2 scenarios");
    page.shows(".ranking", "leads, within noise");
    page.shows(".split pre", "right\nwrong");
    page.shows(".diff .good", "+Be lengthy.");
    page.shows("#results", "never discriminates");
    page.shows("footer", &format!("baseline is commit {}", &project.git("rev-parse HEAD")[..10]));
    assert_eq!([page.count("svg circle"), page.count(".range"), page.count(".opened")], [2, 4, 0]);
    page.open_everything();
    page.shows(".opened", "Session 3 fail");

    let backgrounds = ["light", "dark"].map(|scheme| {
        page.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        page.eval("getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(backgrounds[0], backgrounds[1]);
    page.call(
        "Emulation.setDeviceMetricsOverride",
        json!({"width": 375, "height": 800, "deviceScaleFactor": 1, "mobile": false}),
    );
    assert_eq!(page.eval("document.documentElement.scrollWidth <= 375"), true);
    page.was_quiet();
}

fn hostile_text_is_inert() {
    let project = Project::with_hostile_text();
    project.skilltest("run --hosts agent").exits(2);
    let mut page = Page::open(&project);
    page.open_everything();
    for place in [".alert", ".row", ".diff", ".opened pre", ".opened ol", ".opened ul", ".opened .alert", "section td"]
    {
        page.shows(place, "<img src=x onerror=owned=1>");
    }
    assert_eq!(page.count("img, a, main script"), 0);
    assert_eq!(page.eval(r"'owned' in window || /[\x07\x1b\u202e]/.test(document.body.innerText)"), false);
    page.was_quiet();
}

fn five_thousand_cells_render_and_filter() {
    let project = Project::with_puppet();
    project.puppet("NAME", "use 10; say right", "").puppet("zz-broken", "exit 3", "").spoil_skill();
    project.skilltest("run --hosts agent").exits(2);
    let records = project.read(".skilltest/latest/records.jsonl");
    let (model, broken): (Vec<&str>, Vec<&str>) = records.split_inclusive('\n').partition(|line| line.contains("NAME"));
    let copies: String = (0..2499).map(|at| model.concat().replace("NAME", &format!("case-{at:04}"))).collect();
    project.write("many/records.jsonl", &(copies + &broken.concat())).skilltest("report many").exits(2);

    let mut page = Page::open(&project);
    page.shows("#found", "5,000 cells");
    page.shows(".row", "zz-broken");
    assert!(page.count("*") < 2000, "only what is shown is drawn");
    page.eval("document.querySelector('#found').closest('section').querySelector('.more').click()");
    assert_eq!(page.count(".row"), 125);
    let set = |control: &str, value: &str, event: &str| {
        format!(
            "Object.assign(document.querySelector('{control}'), {{value: '{value}'}}).dispatchEvent(new Event('{event}'))"
        )
    };
    page.eval(&set("input", "CASE-249", "input"));
    assert_eq!(page.count(".row"), 9);
    page.open_everything();
    page.shows(".opened", "evals/case-2498.yaml");
    page.eval(&set("input", "", "input"));
    page.eval(&set("select", "errors", "change"));
    assert_eq!(page.count(".row"), 1);
    page.was_quiet();
}
