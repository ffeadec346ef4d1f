//! An executor's side: it observes as the driver does, and answers its questions.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use cufaultinj_core::Error;
use cufaultinj_core::observe::Observed;
use cufaultinj_stack::{Frame, Symbols};
use cufaultinj_sweep::Stack;
use parking_lot::Mutex;
use serde::Serialize;

use super::{Answer, Orders, Question, Site, Visit};
use crate::{engine, observe};

#[derive(Default)]
struct State {
    /// The number of what is being observed.
    observing: Option<u64>,
    /// The driver's run when the last task started.
    run: u64,
    /// Whether the visit under way is for a task.
    task: bool,
    /// For the next visit.
    answer: Option<(u64, Answer)>,
    symbols: Option<Symbols>,
}

static STATE: Mutex<Option<State>> = Mutex::new(None);
static EXCEPTION: AtomicI32 = AtomicI32::new(0);

/// What the plugin is to do.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Next {
    collect: bool,
    pause_millis: u64,
}

pub fn prepare(task: bool) -> Visit {
    let mut state = STATE.lock();
    let state = state.get_or_insert_default();
    state.task = task;
    Visit {
        executor: engine().executor().unwrap_or_default(),
        task,
        exception: Some(EXCEPTION.swap(0, Relaxed)).filter(|&code| code != 0),
        answer: state.answer.take(),
    }
}

/// None once the driver has stopped observing.
pub fn obey(orders: Option<Orders>) -> Result<Option<Next>, Error> {
    let mut state = STATE.lock();
    let Some(orders) = orders else {
        return match state.take().and_then(|state| state.observing) {
            Some(_) => observe::stop().map(|()| None),
            None => Ok(None),
        };
    };
    let state = state.get_or_insert_default();
    let (number, what) = &orders.observe;
    let mut started = Ok(());
    if state.observing != Some(*number) {
        observe::on_exception(|code| EXCEPTION.store(code, Relaxed));
        started = observe::start(what);
        state.observing = started.is_ok().then_some(*number);
    }
    if state.task && std::mem::replace(&mut state.run, orders.run) != orders.run {
        observe::next_run();
    }
    let collect = matches!(orders.question, Some((_, Question::Collect)));
    state.answer = orders.question.map(|(number, question)| {
        let answer = match question {
            Question::Sites => sites(started),
            Question::Collect => Answer::Collected,
            Question::Stacks(sites) => state.stacks(sites),
        };
        (number, answer)
    });
    Ok(Some(Next {
        collect,
        pause_millis: match state.answer {
            Some(_) => 0,
            None => orders.pause_millis,
        },
    }))
}

fn sites(started: Result<(), Error>) -> Answer {
    let observed = started.and_then(|()| observe::take(|_| false));
    Answer::Sites(observed.unwrap_or_else(|error| Observed {
        lost: Some(format!("an executor cannot observe its calls: {error}")),
        ..Observed::default()
    }))
}

impl State {
    fn stacks(&mut self, sites: Vec<Site>) -> Answer {
        let symbols = self.symbols.get_or_insert_with(|| Symbols::new(&[]));
        let stacks = observe::stacks(&sites.into_iter().collect());
        let settle = |frame: &Frame| Frame {
            is_named: true,
            ..frame.clone()
        };
        let name = |(site, stack): (Site, Vec<Frame>)| {
            (
                site,
                Stack::named(&stack, symbols).iter().map(settle).collect(),
            )
        };
        Answer::Stacks(stacks.into_iter().map(name).collect(), symbols.notes())
    }
}
