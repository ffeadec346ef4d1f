//! A sweep's reports.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cufaultinj_core::text_file;
use cufaultinj_sweep::Report;
use cufaultinj_sweep::render::{html, json, junit};

use crate::failure::refused;
use crate::output::{check_writable, write_whole};

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub struct Reports {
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

impl Reports {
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

pub fn write_json(path: &Path, report: &Report) -> Result<()> {
    write_whole(path, |file| file.write_all(json(report).as_bytes()))
}

pub fn read(path: &Path) -> Result<Report> {
    let refuse = |why: String| refused(format!("{}: {why}", path.display()));
    let file = text_file::open(path).map_err(|error| refuse(error.to_string()))?;
    Ok(Report::read(file).map_err(refuse)?)
}
