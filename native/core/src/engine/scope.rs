//! Scopes: who answers for each rule.
//!
//! A rule belongs to the scope that is open when it is set, whatever happens to it afterwards.
//! Closing the scope removes its rules, and fails if one never fired. The process itself is the
//! outermost scope, which ends at exit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{mem, process};

use serde::{Deserialize, Serialize};

use super::control::check_label;
use super::tally::Tally;
use super::{Engine, lock};
use crate::Error;
use crate::count::failure_for;
use crate::error::quoted;

/// How many removed rules that never fired a scope can name. Any one of them fails it.
const MAX_IDLE: usize = 100;

/// What a scope is opened for.
#[derive(Debug, Clone)]
pub enum ScopeKind {
    /// A test, or a class of them. Rules belong to the whole process, so it can open only inside
    /// the innermost one that is open: by naming that in `within`, or else on the same thread.
    Test {
        label: Option<String>,
        within: Option<u64>,
    },
    /// A part of the open test, on any thread. What fails it fails the test too.
    Part,
}

/// What outlasts a scope although it was set inside, and passes to the scope around.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Keep {
    pub rules: Vec<u64>,
    pub memory_limit: Option<u64>,
}

/// The scope that a rule set by this thread would belong to.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScopeStatus {
    /// 0 for the process.
    pub id: u64,
    /// Of the innermost test.
    pub label: Option<String>,
    /// Whether it, or a part of it, has set a rule, in force or not.
    pub has_set_rules: bool,
}

#[derive(Default)]
struct Scope {
    parent: u64,
    is_part: bool,
    thread: u64,
    label: Option<String>,
    label_before: Option<String>,
    limit_before: Option<u64>,
    in_force: BTreeMap<u64, Arc<Tally>>,
    /// Those that went without having fired, and how many more did.
    idle: (Vec<Arc<Tally>>, u64),
    has_set_rules: bool,
    /// A failure that the test may have caught.
    failure: Option<String>,
}

impl Scope {
    fn never_fired(&self) -> impl Iterator<Item = String> {
        let (idle, more) = &self.idle;
        let mut all: Vec<_> = idle.iter().chain(self.in_force.values()).collect();
        all.sort_unstable_by_key(|tally| tally.id);
        // A forked child does not answer for its parent's rules.
        let pid = process::id();
        all.retain(|tally| tally.pid == pid);
        let named = all.into_iter().filter_map(|it| it.setting().never_fired());
        named.chain((*more > 0).then(|| format!("{more} more rules never fired")))
    }
}

/// The open scopes.
pub(super) struct Scopes {
    /// By id, which is the order they were opened in.
    open: BTreeMap<u64, Scope>,
    last_id: u64,
    /// The scope in which the memory limit last changed.
    limit_setter: u64,
}

impl Default for Scopes {
    fn default() -> Self {
        Self {
            open: BTreeMap::from([(0, Scope::default())]),
            last_id: 0,
            limit_setter: 0,
        }
    }
}

/// Never that of another thread, even one that has ended.
fn this_thread() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NUMBER: u64 = LAST.fetch_add(1, Relaxed) + 1);
    NUMBER.with(|number| *number)
}

impl Scopes {
    fn get(&mut self, id: u64) -> &mut Scope {
        self.open.get_mut(&id).expect("a scope closes its own")
    }

    /// The innermost scope that is no part.
    fn test(&self) -> (u64, &Scope) {
        let found = self.open.iter().rfind(|(_, scope)| !scope.is_part);
        let (&id, scope) = found.expect("the process's scope stays open");
        (id, scope)
    }

    /// The latest that this thread has opened in the innermost test.
    fn own(&self) -> Option<u64> {
        let mut inside = self.open.range(self.test().0..);
        let (&id, _) = inside.rfind(|(_, scope)| scope.thread == this_thread())?;
        Some(id)
    }

    /// A thread with no scope of its own works for the latest.
    fn current(&self) -> u64 {
        let latest = self.open.keys().next_back().copied();
        self.own().or(latest).unwrap_or_default()
    }

    pub fn label(&self) -> Option<String> {
        self.test().1.label.clone()
    }

    pub fn rule_set(&mut self, tally: &Arc<Tally>) {
        let mut scope = self.get(self.current());
        scope.in_force.insert(tally.id, Arc::clone(tally));
        scope.has_set_rules = true;
        while scope.is_part {
            let parent = scope.parent;
            scope = self.get(parent);
            scope.has_set_rules = true;
        }
    }

    pub fn rule_removed(&mut self, tally: &Tally) {
        for scope in self.open.values_mut() {
            let (idle, more) = &mut scope.idle;
            match scope.in_force.remove(&tally.id) {
                Some(tally) if tally.setting().never_fired().is_none() => {}
                Some(tally) if idle.len() < MAX_IDLE => idle.push(tally),
                Some(_) => *more += 1,
                None => {}
            }
        }
    }

    pub fn limit_changed(&mut self) {
        self.limit_setter = self.current();
    }

    pub fn forked(&mut self) {
        (self.open.values_mut()).for_each(|scope| scope.idle = Default::default());
    }

    /// Takes out a scope, and those that were left open inside it.
    fn take(&mut self, id: u64) -> BTreeMap<u64, Scope> {
        let mut taken = BTreeMap::new();
        for (inner, scope) in self.open.split_off(&id) {
            let is_inside = inner == id || taken.contains_key(&scope.parent);
            if is_inside {
                &mut taken
            } else {
                &mut self.open
            }
            .insert(inner, scope);
        }
        taken
    }
}

impl Engine {
    /// Gives the new scope's id.
    pub fn open_scope(&self, kind: ScopeKind) -> Result<u64, Error> {
        let state = &mut *lock(&self.state);
        let (plan, (test_id, test)) = (self.plan(), state.scopes.test());
        let mut scope = Scope {
            parent: state.scopes.own().unwrap_or(test_id),
            is_part: true,
            thread: this_thread(),
            limit_before: plan.settings.memory_limit,
            ..Scope::default()
        };
        if let ScopeKind::Test { label, within } = kind {
            if test_id != 0 && within.map_or(test.thread != scope.thread, |id| id != test_id) {
                let name =
                    |label: &Option<String>| label.as_deref().map_or("a test".into(), quoted);
                return Err(Error::State(format!(
                    "{} cannot start while {} is running: rules belong to the whole process, so \
                     each would take the other's faults. Run them one after the other, or in \
                     processes of their own",
                    name(&label),
                    name(&test.label)
                )));
            }
            check_label(label.as_deref())?;
            scope.label_before = self.update_locked(state, |settings, _| {
                Ok(mem::replace(&mut settings.label, label.clone()))
            })?;
            (scope.is_part, scope.label) = (false, label);
        }
        state.scopes.last_id += 1;
        state.scopes.open.insert(state.scopes.last_id, scope);
        Ok(state.scopes.last_id)
    }

    /// Removes the scope's rules, puts the memory limit and the label back, and says why the
    /// scope fails, if it does. A second call does nothing.
    ///
    /// The error is a Spark executor's reason for not arming, which says more than "never fired".
    pub fn close_scope(&self, id: u64, keep: &Keep) -> Result<Option<String>, Error> {
        let mut state = lock(&self.state);
        if id == 0 || !state.scopes.open.contains_key(&id) {
            return Ok(None);
        }
        let mut closed = state.scopes.take(id);
        let (parent, is_part) = (closed[&id].parent, closed[&id].is_part);
        for scope in closed.values_mut() {
            let kept = keep
                .rules
                .iter()
                .filter_map(|id| scope.in_force.remove_entry(id));
            state.scopes.get(parent).in_force.extend(kept);
        }
        // A part leaves alone the limit of one that runs beside it.
        let setter = state.scopes.limit_setter;
        let owns_limit = !is_part || closed.contains_key(&setter);
        let cleaned = self.update_locked(&mut state, |settings, _| {
            let is_own = |id| closed.values().any(|it| it.in_force.contains_key(&id));
            settings.rules.retain(|rule| !is_own(rule.tally.id));
            // A limit from outside that was lifted stays so, like a rule that was removed.
            if owns_limit && settings.memory_limit.is_some() {
                settings.memory_limit = keep.memory_limit.or(closed[&id].limit_before);
            }
            if let Some(test) = closed.values().find(|scope| !scope.is_part) {
                settings.label = test.label_before.clone();
            }
            Ok(())
        });
        state.scopes.limit_setter = if owns_limit { parent } else { setter };
        drop(state);

        let trouble = cleaned.and(self.check_executors());
        let idle = Vec::from_iter(closed.values().flat_map(Scope::never_fired));
        let earlier = closed.values().find_map(|scope| scope.failure.clone());
        let own = (trouble.clone().err().map(|error| error.to_string())).or(failure_for(&idle));
        if let Some(failure) = earlier.as_ref().or(own.as_ref()).filter(|_| is_part) {
            self.fail_scope(parent, failure);
        }
        match earlier {
            Some(earlier) => Ok(Some(format!("earlier in this test: {earlier}"))),
            None => trouble.map(|()| own),
        }
    }

    /// Has a scope fail when it closes, for something that its test may catch.
    pub fn fail_scope(&self, id: u64, message: &str) {
        if let Some(scope) = lock(&self.state).scopes.open.get_mut(&id) {
            scope.failure.get_or_insert_with(|| message.to_owned());
        }
    }

    /// The innermost scope, if this thread opened it.
    pub fn own_scope(&self) -> Option<u64> {
        lock(&self.state).scopes.own()
    }

    pub fn scope(&self) -> ScopeStatus {
        let scopes = &lock(&self.state).scopes;
        let id = scopes.current();
        ScopeStatus {
            id,
            label: scopes.label(),
            has_set_rules: scopes.open[&id].has_set_rules,
        }
    }

    /// One line for each rule that never fired, and that no closed scope has answered for.
    pub fn exit_report(&self) -> Vec<String> {
        lock(&self.journal).log_the_rest();
        let scopes = &lock(&self.state).scopes;
        scopes.open.values().flat_map(Scope::never_fired).collect()
    }
}
