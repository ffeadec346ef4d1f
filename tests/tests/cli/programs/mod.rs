//! Small programs that are built by the test that runs them, against the stand-in.

use std::process::Command;

use cufaultinj_tests::{Scenario, library, root};

/// Compiles a source in the scenario's folder. `options` name the output.
pub fn built(scenario: Scenario, source: &str, options: &str) -> Scenario {
    let scenario = scenario.file("program.c", source);
    let in_checkout = |option, folder| format!("{option}{}", root().join(folder).display());
    let product = library().with_file_name("").display().to_string();
    let status = Command::new("cc")
        .args("-g -fPIC -pthread -D_GNU_SOURCE -Wall -Werror program.c".split(' '))
        .arg(in_checkout("-I", "tests/standin/include"))
        .arg(in_checkout("-I", "native/injector/include"))
        .arg(in_checkout("-L", "build/standin/lib"))
        .arg(in_checkout("-Wl,-rpath-link,", "build/standin/lib"))
        .args([format!("-L{product}"), format!("-Wl,-rpath,{product}")])
        .args(options.split(' '))
        .args("-Wl,--as-needed -lcudart -l:libcuda.so.1 -ldl".split(' '))
        .current_dir(scenario.folder())
        .status();
    assert!(status.unwrap().success());
    scenario
}
