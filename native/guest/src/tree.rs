//! Ends a tree of processes.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long to wait for killed processes to end. One may be stuck in the kernel.
const PATIENCE: Duration = Duration::from_secs(2);

/// Some processes, and all that descend from them. The calling process is never among them.
#[derive(Clone, Copy, Default)]
pub struct Tree<'a> {
    /// This process, and those in the group that it leads.
    pub root: Option<u32>,
    /// The processes that were started with this environment variable, which an orphan keeps.
    pub variable: Option<&'a str>,
}

impl Tree<'_> {
    /// All that this process has started. If it is a subreaper, no orphan gets away.
    pub fn beneath_us() -> Self {
        Tree {
            root: Some(std::process::id()),
            variable: None,
        }
    }

    /// Kills the processes that exist now, and gives their ids.
    pub fn kill(self) -> Vec<u32> {
        let mut members = self.members();
        members.retain(|&pid| pid != std::process::id());
        for pid in &members {
            // SAFETY: a plain system call, aimed at one process.
            unsafe { libc::kill(pid.cast_signed(), libc::SIGKILL) };
        }
        members
    }

    /// Kills them until none is left.
    pub fn end(self) {
        let (started, mut killed) = (Instant::now(), BTreeSet::new());
        loop {
            killed.extend(self.kill());
            killed.retain(|&pid| is_running(pid));
            if killed.is_empty() || started.elapsed() > PATIENCE {
                return;
            }
            sleep(Duration::from_millis(2));
        }
    }

    fn members(self) -> Vec<u32> {
        let (mut found, mut children) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        let prefix = self.variable.map(|it| format!("{it}="));
        let group = self.root.filter(|&root| root != std::process::id());
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
            let Some(status) = Status::of(pid) else {
                continue;
            };
            let has_variable = |prefix: &String| {
                let all = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
                (all.split(|&it| it == 0)).any(|it| it.starts_with(prefix.as_bytes()))
            };
            if self.root == Some(pid)
                || group == Some(status.group)
                || prefix.iter().any(has_variable)
            {
                found.push(pid);
            } else {
                children.entry(status.parent).or_default().push(pid);
            }
        }
        let mut next = 0;
        while let Some(pid) = found.get(next) {
            found.extend(children.remove(pid).unwrap_or_default());
            next += 1;
        }
        found
    }
}

/// A process that only waits to be reaped has let go of its memory and its files. In a container
/// without an init, it may wait for ever.
fn is_running(pid: u32) -> bool {
    Status::of(pid).is_some_and(|it| !it.is_zombie || it.threads > 1)
}

struct Status {
    /// This is about the main thread, which may end before the others.
    is_zombie: bool,
    parent: u32,
    group: u32,
    threads: u32,
}

impl Status {
    fn of(pid: u32) -> Option<Status> {
        // The text is "pid (name) state parent group ...", where the name may hold anything.
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let mut words = after_name.split_whitespace();
        Some(Status {
            is_zombie: words.next()? == "Z",
            parent: words.next()?.parse().ok()?,
            group: words.next()?.parse().ok()?,
            threads: words.nth(14)?.parse().ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_killed_process_that_nobody_reaps_is_not_waited_for() {
        let mut parent = Command::new("sh")
            .args(["-c", "sleep 60 & echo $!; exec sleep 60"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(parent.stdout.take().unwrap()).lines();
        let pid = lines.next().unwrap().unwrap().parse().unwrap();
        while fs::read(format!("/proc/{}/comm", parent.id())).unwrap() != b"sleep\n" {
            sleep(Duration::from_millis(1));
        }
        assert!(is_running(pid));
        let (root, variable) = (Some(pid), None);
        Tree { root, variable }.end();
        assert!(Status::of(pid).unwrap().is_zombie);
        assert!(!is_running(pid));
        parent.kill().unwrap();
        parent.wait().unwrap();
    }
}
