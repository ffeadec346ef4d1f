//! A sweep's reports.

mod html;
mod junit;
pub mod terminal;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::output::{check_writable, json, write_whole};
use crate::sweep::model::Report;

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub struct Files {
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write JUnit XML, one test case for each run
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write one self-contained HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Files {
    pub fn check(&self) -> Result<()> {
        let paths = [&self.json, &self.junit, &self.html];
        (paths.into_iter().flatten()).try_for_each(|path| check_writable(path))
    }

    /// Writes every report that can be written, and then gives the first error.
    pub fn write(&self, report: &Report) -> Result<()> {
        let write = |path: &Option<PathBuf>, render: fn(&Report) -> String| match path {
            Some(path) => write_whole(path, |file| file.write_all(render(report).as_bytes())),
            None => Ok(()),
        };
        let json = write(&self.json, json);
        let junit = write(&self.junit, junit::render);
        json.and(junit).and(write(&self.html, html::render))
    }
}
