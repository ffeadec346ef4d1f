//! A bar with the time left on a terminal, and one plain line for each run elsewhere.

use indicatif::{ProgressBar, ProgressStyle};

use super::model::Run;
use crate::output::say;

const TEMPLATE: &str = "{prefix} {wide_bar} {pos}/{len}, {eta} left";

pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(what: &'static str, runs: usize) -> Progress {
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
        let bar = ProgressBar::new(runs as u64).with_style(style);
        bar.set_prefix(what);
        bar.enable_steady_tick(std::time::Duration::from_millis(250));
        Progress(bar)
    }

    pub fn advance(&self, run: &Run) {
        let bar = &self.0;
        bar.inc(1);
        let doubt = if run.provisional { "?" } else { "" };
        let line = format!("{}{doubt}: {}", run.verdict, run.target.title());
        if bar.is_hidden() {
            let (done, all) = (bar.position(), bar.length().unwrap_or(0));
            say(format!("[{} {done}/{all}] {line}", bar.prefix()));
        } else if run.verdict.is_finding() {
            bar.suspend(|| say(line));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
