//! Which runs are waiting, and which are under way together.

use std::collections::{HashMap, VecDeque};

use crate::plan::Aim;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// One of the first clean runs.
    Discover,
    /// A clean run in a new process, which finds the places that only the first use reaches.
    FirstUse,
    /// A clean run beside others, to see whether that many fit.
    Crowd,
    Fault(Aim),
    /// A run that shows what is noise in the results of this fault.
    Noise {
        aim: Aim,
        test: Test,
        alone: bool,
    },
    /// Inside a test: the clean run after a fault, another that tries again or warms an
    /// executor, and the first in a new process.
    Follow,
    Retry,
    Restart,
    /// The last clean run.
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Fresh,
    Control,
}

#[derive(Default)]
pub struct Queue {
    pub jobs: usize,
    /// What may run side by side.
    shared: VecDeque<Task>,
    /// What waits until nothing else is left.
    alone: VecDeque<Task>,
    /// Whether each has had company.
    under_way: HashMap<u64, (Task, bool)>,
    last_id: u64,
}

impl Queue {
    pub fn first(&mut self, task: Task) {
        self.shared.push_front(task);
    }

    pub fn last(&mut self, task: Task) {
        self.shared.push_back(task);
    }

    pub fn alone(&mut self, task: Task) {
        self.alone.push_back(task);
    }

    pub fn retain(&mut self, keeps: impl Fn(&Task) -> bool) {
        self.shared.retain(keeps);
    }

    pub fn clear(&mut self) {
        self.shared.clear();
        self.alone.clear();
    }

    pub fn is_idle(&self) -> bool {
        self.shared.is_empty() && self.alone.is_empty() && self.under_way.is_empty()
    }

    pub fn has_crowd(&self) -> bool {
        self.under_way
            .values()
            .any(|(task, _)| *task == Task::Crowd)
            || self.shared.front() == Some(&Task::Crowd)
    }

    /// The next task with its id and whether it runs alone, if one can start with at most `most`
    /// under way.
    pub fn take(&mut self, most: usize) -> Option<(u64, Task, bool)> {
        let side_by_side = |task: &Task| {
            self.jobs > 1
                && matches!(
                    task,
                    Task::Crowd | Task::Fault(_) | Task::Noise { alone: false, .. }
                )
        };
        let fits_beside = |next: &Task, (task, crowded): &(Task, bool)| {
            *crowded && side_by_side(next) && (*task == Task::Crowd) == (*next == Task::Crowd)
        };
        let (task, crowded) = match self.shared.front() {
            _ if self.under_way.len() >= self.jobs.min(most).max(1) => return None,
            Some(next) if self.under_way.values().all(|it| fits_beside(next, it)) => {
                let crowded = side_by_side(next);
                (self.shared.pop_front()?, crowded)
            }
            None if self.under_way.is_empty() => (self.alone.pop_front()?, false),
            _ => return None,
        };
        self.last_id += 1;
        self.under_way.insert(self.last_id, (task, crowded));
        Some((self.last_id, task, !crowded))
    }

    /// Gives the task, and whether it may have had company.
    pub fn finish(&mut self, id: u64) -> Option<(Task, bool)> {
        self.under_way.remove(&id)
    }
}
