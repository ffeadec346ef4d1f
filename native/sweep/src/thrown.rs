//! The one rule that judges exceptions and assertions. Each language only reports the facts.

use cufaultinj_core::catalogue::codes::{self, Code};
use cufaultinj_stack::file_name;
use serde::{Deserialize, Serialize};

use crate::known::{self, Owner, lists};
use crate::last_words::{Death, printed_exception};
use crate::stack::Stack;
use crate::verdict::Verdict;

/// A shorter message could be part of another by chance.
const SHORTEST_QUOTE: usize = 5;

/// All that a run has thrown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thrown {
    /// What has ended the body, and then what its clean-up has thrown.
    pub raised: Vec<Exception>,
    /// What has ended other threads.
    pub in_threads: Vec<Exception>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Exception {
    /// Its class, and then the superclasses, with their packages.
    pub classes: Vec<String>,
    pub message: String,
    /// For the report. The first line says what it is.
    pub text: String,
    /// Where it was thrown, nearest first.
    pub stack: Stack,
    /// If the test lists the exceptions that may come: whether this one is among them.
    pub allowed: Option<bool>,
    /// Its explicit cause or the members of a group, and what it has suppressed.
    pub causes: Vec<Exception>,
    /// For an assertion: the exceptions among the values that it has looked at.
    pub held: Vec<Exception>,
    /// Those values, except truth values. Only text and named constants are spelled out.
    pub values: Vec<String>,
    /// The exceptions that the code around it had caught, which it may quote.
    pub caught: Vec<Exception>,
    /// The parts of its message that are constants of the program, and so quote nothing.
    pub literals: Vec<String>,
}

/// The error that a run was given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Injected(pub Option<Code>);

impl Injected {
    fn has_name(self, name: &str) -> bool {
        self.0.is_some() && codes::by_name(name) == self.0
    }

    /// Whether the text has the error's name or message.
    pub fn is_in(self, text: &str) -> bool {
        let messages = match self.0 {
            Some(Code::Errno(number)) => nix::errno::Errno::from_raw(number).desc(),
            Some(Code::Cuda(number)) => {
                let known = known::MESSAGES.iter().find(|it| it.0 == number);
                known.map_or("", |it| it.1)
            }
            _ => "",
        };
        let (lower, mut words) = (
            text.to_lowercase(),
            text.split(|c| !crate::text::in_word(c)),
        );
        words.any(|word| self.has_name(word))
            || (messages.split_terminator('|')).any(|it| lower.contains(&it.to_lowercase()))
    }
}

/// The verdict of a run that ends in an exception of which only the printed class is known.
pub(crate) fn verdict_of_class(class: &str) -> Verdict {
    let classes = vec![class.into(), format!("{}{class}", known::IMPLIED_PACKAGE)];
    let exception = Exception {
        classes,
        ..Exception::default()
    };
    exception.judge(Injected(None), false).0
}

/// Whether one of the names is that of this class, with or without its package.
pub(crate) fn is_named(class: &str, names: &[String]) -> bool {
    let is_package = |rest: &str| rest.is_empty() || rest.ends_with(['.', '$']);
    (names.iter()).any(|name| class.strip_suffix(name).is_some_and(is_package))
}

impl Exception {
    fn is_or_follows_from(&self, names: &[String]) -> bool {
        self.classes.iter().any(|class| is_named(class, names))
            || self.causes.iter().any(|it| it.is_or_follows_from(names))
    }

    fn is(&self, list: &str) -> bool {
        self.classes.iter().any(|class| lists(list, class))
    }

    pub(crate) fn class(&self) -> Option<String> {
        let class = self.classes.first()?;
        Some(crate::text::printable(
            class.trim_start_matches(known::IMPLIED_PACKAGE),
        ))
    }

    /// Gives the verdict, and the exception that it is due to. A programming error is no finding if
    /// it is `excused`.
    fn judge(&self, injected: Injected, excused: bool) -> (Verdict, &Exception) {
        let is_assertion = self.is(known::ASSERTIONS);
        // A message beside a comparison of two other values does not say what has failed.
        let message = Some(&self.message).filter(|_| self.values.len() < 2);
        let mut texts = self.values.iter().chain(message);
        let is_quoted = |other: &&Exception| {
            let first = other.message.lines().next().unwrap_or_default();
            first.len() >= SHORTEST_QUOTE && texts.clone().any(|text| text.contains(first))
        };
        let subjects = self.held.iter().chain(self.caught.iter().filter(is_quoted));
        // Any other exception may hide a programming error by quoting it. One word may be only a key.
        let is_hidden =
            |it: &Exception| it.is(known::PROGRAMMING_ERRORS) && it.message.contains(' ');
        let behind = self
            .causes
            .iter()
            .chain(subjects.filter(|it| is_assertion || is_hidden(it)));
        let worst = (behind.map(|it| it.judge(injected, excused))).min_by_key(|it| it.0);
        if let Some(worst) = worst {
            return if worst.0.is_finding() {
                worst
            } else {
                (worst.0, self)
            };
        }
        let is_code = |value: &String| injected.has_name(value);
        let is_success = |value: &String| lists(known::SUCCESS_CODES, value);
        let names_error = self.values.is_empty()
            && injected.is_in(&self.message)
            && !self.literals.iter().any(|it| injected.is_in(it));
        let verdict = match () {
            _ if self.is(known::PROGRAMMING_ERRORS) && !excused => Verdict::Crashed,
            _ if self.is(known::EXITS) && self.message == "0" => Verdict::Wrong,
            _ if !is_assertion || names_error => Verdict::Reported,
            _ if self.values.iter().any(is_code) && self.values.iter().any(is_success) => {
                Verdict::Reported
            }
            _ => (texts.find_map(|text| printed_exception(text)))
                .map_or(Verdict::Wrong, |(class, _)| verdict_of_class(&class)),
        };
        (verdict, self)
    }

    pub(crate) fn death(&self) -> Death {
        let mut frames = self.stack.callers();
        let frame = frames.find(|it| it.1 != Owner::Plumbing).map(|it| it.0);
        Death {
            check: self.class(),
            file: frame.and_then(|it| Some(file_name(it.file.as_ref()?).into())),
            line: frame.and_then(|it| it.line),
            ..Death::default()
        }
    }
}

impl Thrown {
    /// Applies the sweep's list of classes, unless the test has a list of its own.
    pub(crate) fn allow(&mut self, names: &[String]) {
        let all = self.raised.iter_mut().chain(&mut self.in_threads);
        for it in all.filter(|it| it.allowed.is_none() && !names.is_empty()) {
            it.allowed = Some(it.is_or_follows_from(names));
        }
    }

    /// Gives the run's verdict and the exception that it is due to, unless the run has passed. Where
    /// `threads_die` in clean runs too, only their assertions count.
    pub fn judge(&self, injected: Injected, threads_die: bool) -> Option<(Verdict, &Exception)> {
        let threads = self.in_threads.iter();
        let threads = threads.map(|it| it.judge(injected, threads_die || it.allowed.is_some()));
        let has_lost_thread = !threads_die && threads.clone().any(|it| !it.0.is_finding());
        // A clean-up may stumble over what the body has left half done.
        let raised = self.raised.iter().enumerate();
        let raised = raised
            .map(|(at, it)| it.judge(injected, at > 0 || has_lost_thread || it.allowed.is_some()));
        (raised.chain(threads.filter(|it| it.0.is_finding()))).min_by_key(|it| it.0)
    }
}
