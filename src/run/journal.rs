//! Where a run's records go, and how they are found again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Runner;
use super::record::{Record, Spend};
use crate::store::{self, Found, Listed, Pruned, RECORDS, RunId, Store, now_ms, read_lines, to_json};
use crate::trace::{Fault, Session};

/// What a report folder holds besides the records.
pub(crate) const REPORT_FILES: [&str; 4] = ["report.json", "report.md", "report.html", "junit.xml"];

/// One record for each test, in order of name.
#[derive(Debug, Default)]
pub(crate) struct Records {
    tests: BTreeMap<String, Record>,
    /// Lines that could not be read. Their tests are missing here.
    pub(crate) damaged: usize,
}

impl Records {
    /// A later record of a test replaces the earlier one, and takes over what that one spent.
    pub(crate) fn add(&mut self, mut record: Record) {
        match self.tests.remove(&record.test) {
            // The same record again, as when a folder is given twice, spent nothing more.
            Some(earlier) if (&earlier.run, earlier.seconds) == (&record.run, record.seconds) => {
                record.spent = earlier.spent;
            }
            earlier => record.spent += earlier.map_or_else(Spend::default, |earlier| earlier.spent),
        }
        self.tests.insert(record.test.clone(), record);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Record> {
        self.tests.values()
    }

    /// Adds those in a file of records, or in the report folder that has one.
    pub(crate) fn read(&mut self, path: &Path) -> Result<(), Fault> {
        let file = if path.is_dir() { path.join(RECORDS) } else { path.to_owned() };
        let (records, damaged) = read_lines(&file)?;
        records.into_iter().for_each(|record| self.add(record));
        self.damaged += damaged;
        Ok(())
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<(), Fault> {
        store::replace_with(&folder.join(RECORDS), |file| {
            self.iter().try_for_each(|record| {
                serde_json::to_writer(&mut *file, record).map_err(io::Error::from).and_then(|()| file.write_all(b"\n"))
            })
        })
    }
}

/// Reports of an earlier run must not pass for this one's.
fn remove_reports(out: &Path) -> io::Result<()> {
    REPORT_FILES.map(|name| out.join(name)).iter().filter(|report| report.exists()).try_for_each(fs::remove_file)
}

impl Runner {
    /// This checkout's own folder. The store may be another's, or anywhere.
    fn local(&self) -> PathBuf {
        self.project.root.join(store::DEFAULT_FOLDER)
    }

    /// The report folder, made if need be.
    pub(crate) fn out(&self) -> Result<PathBuf, Fault> {
        store::make_ignored(&self.local())?;
        let out = self.options.out.clone().unwrap_or_else(|| self.local().join("latest"));
        fs::create_dir_all(&out).map_err(Fault::io("create", &out))?;
        Ok(out)
    }

    /// Leaves the report folder as that of a run with no tests.
    pub(crate) fn clear_out(&self) -> Result<(), Fault> {
        let out = self.out()?;
        remove_reports(&out).map_err(Fault::io("clear", &out))?;
        Records::default().write(&out)
    }

    pub(crate) fn journal(&self, record: &Record) -> Result<(), Fault> {
        let (line, out) = (to_json(record), self.out()?);
        self.store.append(&self.id, None, &line)?;
        if self.options.part_of.is_some() {
            self.store.append(&self.id, Some(&record.file), &line)?;
            let summary = format!("{}::summary", record.file);
            self.store.ledger(&self.id, |ledger| {
                ledger.last_summary = summary.max(std::mem::take(&mut ledger.last_summary))
            })?;
        }
        // The report folder gets each record at once, because a shard of a nextest run has no last test to write them.
        let own_start = format!("{{\"format\":{},\"run\":\"{}\"", store::FORMAT, self.id.as_str());
        Store::append_to(&out.join(RECORDS), &line, |file: &File| {
            let mut start = vec![0; own_start.len()];
            if file.read_exact_at(&mut start, 0).is_ok() && start == own_start.as_bytes() {
                return Ok(());
            }
            remove_reports(&out)?;
            fs::write(self.local().join("latest-run"), self.id.as_str())?;
            file.set_len(0)
        })
    }

    /// The last run that was started from this checkout.
    pub(crate) fn latest(&self) -> Option<RunId> {
        fs::read_to_string(self.local().join("latest-run")).ok().map(|id| RunId::named(&id))
    }

    /// Merges runs, each given by its report folder or its id. With none, it is the latest.
    pub(crate) fn records(&self, runs: &[PathBuf]) -> Result<Records, Fault> {
        let mut records = Records::default();
        for run in runs {
            let stored = self.store.records(&RunId::named(&run.to_string_lossy()), None);
            let file = [run.join(RECORDS), run.with_file_name(RECORDS), stored]
                .into_iter()
                .enumerate()
                .find(|(at, file)| file.is_file() && (*at != 1 || run.is_file()));
            let missing = || {
                Fault::setup(format!(
                    "{} is neither a report folder with a {RECORDS} nor the id of a stored run",
                    run.display()
                ))
            };
            records.read(&file.ok_or_else(missing)?.1)?;
        }
        if runs.is_empty() {
            let file = self.latest().map(|run| self.store.records(&run, None)).filter(|file| file.is_file());
            records
                .read(&file.ok_or_else(|| {
                    Fault::setup("nothing has been run here yet").help("start with `skilltest run`")
                })?)?;
        }
        Ok(records)
    }

    /// The whole session in an evidence folder, with its workspace diff.
    pub(crate) fn stored(&self, evidence: &Path) -> Result<(Session, String), Fault> {
        match Listed::at(self.project.root.join(evidence)).map(|entry| entry.read()).transpose()? {
            Some(Found::Whole { session, diff, .. }) => Ok((session, diff)),
            _ => Err(Fault::setup(format!(
                "there is no whole session in {}; it may have been pruned",
                evidence.display()
            ))),
        }
    }

    /// Removes sessions older than `age`, and those that would never be reused, except the latest run's errors.
    pub(crate) fn prune(&self, age: Option<Duration>) -> Result<Pruned, Fault> {
        let (age, latest) = (age.unwrap_or(self.project.settings.reuse_for()), self.latest());
        self.store.prune(age, latest.as_ref(), |entry| {
            let is_young = Duration::from_millis(now_ms().saturating_sub(entry.stored_ms)) < age;
            let in_latest = latest.as_ref().is_some_and(|latest| entry.is_from(latest));
            Ok(is_young && matches!(entry.read::<Session>()?, Found::Whole { session, .. } if session.fault.is_none() || in_latest))
        })
    }
}
