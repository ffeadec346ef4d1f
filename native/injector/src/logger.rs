//! The library's log, on the program's standard error.

use std::io::Write;

use arc_swap::ArcSwapOption;
use cufaultinj_guest::StandardError;
use env_logger::{Builder, Logger, Target};
use log::{LevelFilter, Log, Metadata, Record};

/// `log` takes a logger only once, and a forked child needs a new one.
struct Replaceable(ArcSwapOption<Logger>);

static LOGGER: Replaceable = Replaceable(ArcSwapOption::const_empty());

/// The engine sets the level later, from `logLevel`.
pub fn start() {
    renew();
    let _ = log::set_logger(&LOGGER);
    log::set_max_level(LevelFilter::Info);
}

/// For a forked child, which may find the old logger locked by a thread that it lacks.
pub fn renew() {
    let logger = Builder::new()
        .filter_module("cufaultinj", LevelFilter::Trace)
        .format(|line, record| writeln!(line, "cufaultinj: {}", record.args()))
        .target(Target::Pipe(Box::new(StandardError)))
        .build();
    LOGGER.0.store(Some(logger.into()));
}

impl Log for Replaceable {
    fn enabled(&self, metadata: &Metadata) -> bool {
        self.0.load().iter().any(|it| it.enabled(metadata))
    }

    fn log(&self, record: &Record) {
        self.0.load().iter().for_each(|it| it.log(record));
    }

    fn flush(&self) {}
}
