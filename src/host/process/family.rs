//! The processes that descend from one watchdog.

use std::collections::HashSet;

use rustix::process::{Pid, Signal, kill_process};

struct Process {
    parent: i32,
    session: i32,
    /// Tells it from a later process with the same id.
    started: u64,
}

/// Everything in the watchdog's session or below it. Each look reads the whole process table.
pub(super) struct Family {
    watchdog: i32,
    /// Remembered, because on macOS an orphan in a session of its own has no other tie to the watchdog.
    members: HashSet<(i32, u64)>,
}

impl Family {
    /// The watchdog must be alive or not yet waited for, so that its id is nobody else's.
    pub(super) fn of(watchdog: u32) -> Self {
        Self { watchdog: watchdog.cast_signed(), members: HashSet::new() }
    }

    /// Whether any member is left.
    pub(super) fn look(&mut self) -> bool {
        let others = system::ids().into_iter().filter(|id| *id != self.watchdog);
        let mut others: Vec<(i32, Process)> = others.filter_map(|id| Some((id, system::describe(id)?))).collect();
        let (known, mut parents) = (std::mem::take(&mut self.members), HashSet::from([self.watchdog]));
        loop {
            let count = others.len();
            others.retain(|(id, process)| {
                let is_member = process.session == self.watchdog
                    || parents.contains(&process.parent)
                    || known.contains(&(*id, process.started));
                if is_member {
                    parents.insert(*id);
                    self.members.insert((*id, process.started));
                }
                !is_member
            });
            if others.len() == count {
                return !self.members.is_empty();
            }
        }
    }

    pub(super) fn signal(&mut self, signal: Signal) {
        self.look();
        let is_same = |(id, started): &&(i32, u64)| system::describe(*id).is_some_and(|now| now.started == *started);
        for id in self.members.iter().filter(is_same).filter_map(|(id, _)| Pid::from_raw(*id)) {
            // It may have just ended by itself.
            let _ = kill_process(id, signal);
        }
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs;

    use super::Process;

    pub(super) fn ids() -> Vec<i32> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    pub(super) fn describe(id: i32) -> Option<Process> {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        // The name comes first, in parentheses, and may hold any byte.
        let fields: Vec<&str> =
            str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?.split_whitespace().collect();
        Some(Process {
            parent: fields.get(1)?.parse().ok()?,
            session: fields.get(3)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }
}

#[cfg(target_os = "macos")]
mod system {
    use super::Process;

    pub(super) fn ids() -> Vec<i32> {
        // No process id on macOS is above 99,999.
        let mut ids = vec![0_i32; 100_000];
        // SAFETY: the call writes at most the given number of bytes.
        let count = unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), size_of_val(&*ids) as i32) };
        ids.truncate(count.max(0) as usize);
        ids.retain(|id| *id > 0);
        ids
    }

    pub(super) fn describe(id: i32) -> Option<Process> {
        let size = size_of::<libc::proc_bsdinfo>() as i32;
        // SAFETY: the struct holds only integers, and the call writes at most `size` bytes of it.
        let (info, written, session) = unsafe {
            let mut info: libc::proc_bsdinfo = std::mem::zeroed();
            let written = libc::proc_pidinfo(id, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size);
            (info, written, libc::getsid(id))
        };
        let started = info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec;
        (written == size).then_some(Process { parent: info.pbi_ppid.cast_signed(), session, started })
    }
}
