//! One try of one fault, and why it has its verdict. `render` turns the reasons into words.

use crate::compare::{Difference, Doubt, Setting};
use crate::content::Part;
use crate::ending::Ending;
use crate::last_words::Death;
use crate::leak::Leak;
use crate::thrown::Injected;
use crate::verdict::Verdict;

#[derive(Clone, Debug, Default)]
pub enum Reason {
    /// How the run has ended says all.
    #[default]
    Ending,
    Unreached,
    /// This process was still running at the time limit.
    Lingered(String),
    Sanitizer(String),
    GpuException(i32),
    /// A process has died of a signal, which is in the attempt's `death`.
    Died(Victim),
    /// The run has printed a programming error as it failed.
    PrintedError,
    /// The user's check has failed in this way.
    Check(String),
    /// The process has exited with status 0 in the middle of the body.
    ExitedEarly,
    /// The results were compared, and `difference` and `doubts` say what came of it.
    Compared,
    /// As the report of an interrupted sweep has it.
    Stored(String),
}

#[derive(Clone, Debug)]
pub enum Victim {
    Hit,
    Other,
    Executor(String),
    Command,
}

#[derive(Clone, Debug, Default)]
pub struct Attempt {
    /// The verdict before leaks are considered.
    pub verdict: Verdict,
    pub reason: Reason,
    pub injected: Injected,
    pub ending: Option<Ending>,
    pub seconds: f64,
    pub output: String,
    /// The class of the exception that has ended the run.
    pub thrown: Option<String>,
    /// Inside a test: the first line of that exception.
    pub exception_text: Option<String>,
    pub death: Option<Death>,
    /// The id of an executor that has ended, and how it has.
    pub lost_executor: Option<(String, Ending)>,
    /// Inside a test: the clean run that has failed after this one.
    pub spoiled: Option<Box<Attempt>>,
    pub difference: Option<Difference>,
    pub doubts: Vec<Doubt>,
    /// The settings under which the results would pass.
    pub settings: Vec<Setting>,
    pub leaks: Vec<Leak>,
    /// The objects that it holds, and that may be either leaked or kept on purpose.
    pub kept: Vec<Leak>,
    /// Runs beside it may be to blame, or it has not been judged by its files.
    pub doubtful: bool,
    /// It met a real GPU exception, which should not be raised again without need.
    pub exception: bool,
    /// It has thrown an exception that the test does not allow.
    pub forbidden: bool,
    /// Results that differ, and whether files count. They are judged again as noise becomes known.
    pub results: Option<(Vec<Part>, bool)>,
}
