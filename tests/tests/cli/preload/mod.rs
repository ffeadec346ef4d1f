//! `sweep --preload`: its runs are like fresh ones, or it refuses.

mod refusals;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use cufaultinj_tests::{
    Outcome, Scenario, Session, Value, eventually, product, report_skipped, root, standin_only,
};

use crate::{is_alive, report, runs, signal, text_of};

const CALLS: &str = "--calls=@alloc,@copy,@memset,@create";

/// A folder with the programs, in which shell commands run. They have `sweep` and `$python`.
struct Project {
    home: Scenario,
    python: String,
}

impl Project {
    fn new() -> Project {
        let home = Scenario::of("true")
            .file("slow.py", include_str!("slow.py"))
            .file("facts.py", include_str!("facts.py"))
            .file("planted.py", include_str!("planted.py"));
        fs::create_dir(home.folder().join("tmp")).unwrap();
        // Past any launcher, which may take longer than the programs do.
        let asked = Scenario::of("python3").args(["-c", "import sys; print(sys.executable)"]);
        let python = asked.run().expect_success().stdout.trim().to_owned();
        Project { home, python }
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.home.folder().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Empties the file.
    fn take(&self, name: &str) -> String {
        let path = self.home.folder().join(name);
        let text = fs::read_to_string(&path).unwrap_or_default();
        fs::write(path, "").unwrap();
        text
    }

    fn shell(&self, script: &str) -> Scenario {
        let sweep = r#"json=$PWD/sweep.json; sweep() { exec "$0" sweep --json "$json" "$@"; }"#;
        let script = format!("{sweep}; cd \"$1\"; unset OLDPWD; python=$2; {script}");
        let shell = Scenario::of("sh").args(["-c", &script]);
        let shell = shell.arg(product("cufaultinj")).arg(self.home.folder());
        (shell.arg(&self.python)).env("TMPDIR", self.home.folder().join("tmp"))
    }

    fn run(&self, script: &str) -> Outcome {
        self.shell(script).run()
    }

    fn is_tidy(&self) -> bool {
        let left = fs::read_dir(self.home.folder().join("tmp"));
        left.unwrap().next().is_none()
    }
}

/// These keys of each run.
fn rows(outcome: &Outcome, keys: &[&str]) -> Vec<Vec<Value>> {
    let row = |run: &Value| keys.iter().map(|key| run[key].clone()).collect();
    runs(&report(outcome)).iter().map(row).collect()
}

#[test]
fn one_import_gives_the_verdicts_and_places_of_fresh_processes() {
    standin_only!();
    let project = Project::new();
    let sweep = |options| project.run(&format!("sweep {CALLS} {options} -- $python planted.py"));
    let forked = sweep("--preload slow,json --preload os.path -j3").expect_status(1);
    let verdicts = [
        ["cuEventCreate", "crashed"],
        ["cuMemAlloc_v2", "reported"],
        ["cuMemsetD8_v2", "crashed"],
        ["cuMemcpyHtoD_v2", "wrong"],
        ["cuMemcpyDtoH_v2", "recovered"],
        ["cuStreamCreate", "leaked"],
    ];
    let mut found = rows(&forked, &["call", "verdict"]);
    found.sort_by_key(|row| verdicts.iter().position(|it| row[0] == it[0]));
    assert_eq!(found, verdicts, "{forked:#?}");
    assert!(project.is_tidy());

    let keys = ["place", "verdict", "stack", "ending", "leaks", "reproduce"];
    let fresh = sweep("-j3").expect_status(1);
    assert_eq!(rows(&forked, &keys), rows(&fresh, &keys));
    project.write("known.json", &text_of(&fresh, "sweep.json"));
    sweep("--preload slow -j3 --baseline known.json").expect_success();
}

#[test]
fn a_findings_command_repeats_it_in_a_fresh_process() {
    let project = Project::new();
    let sweep = project.run("sweep --preload slow --calls cuMemsetD8 -- python3 planted.py");
    let command = &rows(&sweep.expect_status(1), &["reproduce"])[0][0];
    let repeated = project.run(&format!("ulimit -c 0; {}", command.as_str().unwrap()));
    repeated.expect_status(128 + libc::SIGSEGV);
}

#[test]
fn a_program_sees_no_difference_however_python_is_started() {
    standin_only!();
    for version in ["3.10", "3.11", "3.12", "3.13", "3.14"] {
        let python = root().join(format!("build/pythons/{version}/bin/python"));
        if !python.exists() {
            report_skipped(&format!("Python {version}, from `make pythons`"));
            continue;
        }
        let mut project = Project::new();
        project.python = python.display().to_string();
        let facts = include_str!("facts.py");
        project.write("tool", &format!("#!{}\n{facts}", project.python));
        project.write("input", "text");
        project.write("own/sitecustomize.py", "import sys; sys.customized = 1");
        for command in [
            "$python facts.py one 'and two' <input",
            "$python -uO -X utf8 -m facts -I </dev/null",
            "$python -c 'import facts' <input",
            "./tool --flag <input",
        ] {
            expect_alike(&project, "", command);
        }
        let piped = "export PYTHONPATH=own; echo text |";
        expect_alike(&project, piped, "$python facts.py");
    }
}

#[track_caller]
fn expect_alike(project: &Project, before: &str, command: &str) {
    let [fresh, forked] = ["", "--preload slow"].map(|preload| {
        let options = format!("--calls @alloc --check 'cat >printed' {preload}");
        let sweep = project.run(&format!("{before} sweep {options} -- {command}"));
        let rows = rows(&sweep.expect_success(), &["place", "ending", "output"]);
        // The two streams are read in no fixed order.
        let output = rows[0][2].as_str().unwrap();
        for line in ["with a warning", "cufaultinj: injected", "MemoryError: no"] {
            assert!(output.contains(line), "{command}: {output}");
        }
        let imports = project.take("imports").len();
        (project.take("printed"), rows[0][..2].to_vec(), imports)
    });
    assert!(fresh.0.contains("after main") && fresh.2 > 2);
    assert_eq!(
        forked,
        (fresh.0, fresh.1, 1),
        "{} {command}",
        project.python
    );
}

#[test]
fn random_numbers_repeat_only_if_an_import_has_seeded_them() {
    standin_only!();
    let mut project = Project::new();
    let with_numpy = root().join("build/tools/bin/python");
    let pythons = [project.python.clone(), with_numpy.display().to_string()];
    for (module, seed, draw) in [
        ("random", "random.seed(1)", "random.random()"),
        ("numpy", "numpy.random.seed(1)", "numpy.random.rand()"),
        ("torch", "torch.manual_seed(1)", "torch.rand(4).tolist()"),
    ] {
        let has_it = |python: &String| {
            project.python.clone_from(python);
            let imported = project.run(&format!("$python -c 'import {module}'"));
            imported.status.success()
        };
        if !pythons.iter().any(has_it) {
            report_skipped(module);
            continue;
        }
        let program = format!("import setup, slow, {module}; slow.start(); slow.allocate()");
        let program = format!("{program}; print({draw}, file=open('drawn', 'a'))");
        project.write("draws.py", &program);
        for (seed, repeats) in [("pass", false), (seed, true)] {
            project.write("setup.py", &format!("import {module}; {seed}; {draw}"));
            let sweep = "sweep --preload setup --calls @alloc -- $python -B draws.py";
            project.run(sweep).expect_success();
            let drawn = project.take("drawn");
            let drawn = Vec::from_iter(drawn.lines());
            assert_eq!(drawn[0] == drawn[1], repeats, "{module}, {seed}: {drawn:?}");
        }
    }
}

#[test]
fn a_forked_run_that_hangs_is_ended() {
    standin_only!();
    let project = Project::new();
    let options = "--preload slow --calls cuMemcpyDtoH --timeout 5";
    let sweep = project.run(&format!("sweep {options} -- $python planted.py hangs"));
    assert_eq!(rows(&sweep.expect_status(1), &["verdict"]), [["hung"]]);
    assert!(!project.take("pids").split_whitespace().any(is_alive));
}

const STALLS: &str = "sweep --preload notes_pid,slow --calls @copy --timeout 600 --resume -- \
    $python planted.py hangs";

/// Gives the ids of the server, and of a run that hangs and its supervisor.
fn stalled(project: &Project) -> (Session, Vec<String>) {
    let notes = "import os; print(os.getpid(), file=open('pids', 'a'))";
    project.write("notes_pid.py", notes);
    let (session, file) = (
        project.shell(STALLS).start(),
        project.home.folder().join("pids"),
    );
    let pids = || words_of(&file);
    eventually("the run that hangs", || pids().len() == 3);
    (session, pids())
}

fn words_of(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.split_whitespace().map(String::from).collect()
}

#[test]
fn ctrl_c_ends_every_process_and_the_sweep_can_be_resumed() {
    standin_only!();
    let project = Project::new();
    let (session, pids) = stalled(&project);
    signal(session.pid(), libc::SIGINT);
    let stopped = session.wait().expect_status(130);
    assert!(!pids.iter().any(|pid| is_alive(pid)) && project.is_tidy());

    let resumed = project.shell(&STALLS.replace("600", "5"));
    let resumed = resumed.file("sweep.json", text_of(&stopped, "sweep.json"));
    let resumed = resumed.run().expect_stderr("resuming after 1 run");
    assert_eq!(rows(&resumed, &["verdict"]), [["wrong"], ["hung"]]);
}

#[test]
fn a_sweep_that_is_killed_takes_its_server_along() {
    standin_only!();
    let project = Project::new();
    let (session, pids) = stalled(&project);
    signal(session.pid(), libc::SIGKILL);
    eventually("their end", || !pids.iter().any(|pid| is_alive(pid)));
    eventually("the folders to go", || project.is_tidy());
}

#[test]
fn a_sweep_that_is_killed_during_the_imports_ends_them() {
    let project = Project::new();
    let script = "import os, time; print(os.getpid(), file=open('pids', 'a')); time.sleep(600)";
    project.write("endless.py", script);
    let sweep = project.shell("sweep --preload endless -- $python planted.py");
    let (session, file) = (sweep.start(), project.home.folder().join("pids"));
    eventually("the import", || !words_of(&file).is_empty());
    signal(session.pid(), libc::SIGKILL);
    eventually("its end", || !is_alive(&words_of(&file)[0]));
    eventually("the folder to go", || project.is_tidy());
}

#[test]
fn a_server_that_dies_stops_the_sweep_and_gives_no_verdict() {
    standin_only!();
    let project = Project::new();
    let (session, pids) = stalled(&project);
    signal(pids[0].parse().unwrap(), libc::SIGKILL);
    let stopped = session.wait().expect_status(1);
    let stopped = stopped.expect_stderr("the process that holds the imports has ended");
    assert_eq!(rows(&stopped, &["verdict"]), [["wrong"]]);
    assert!(!pids.iter().any(|pid| is_alive(pid)));
}

#[test]
fn slow_imports_are_named_and_other_slowness_is_not() {
    standin_only!();
    let project = Project::new();
    // The program's own module starts CUDA, so the one to name is that which it imports.
    project.write("installed/heavy/__init__.py", "import slow");
    project.write("model.py", "import heavy, slow; slow.start()");
    let sweep = |before: &str, program: &str| {
        let program = format!("{program}; import model, slow; slow.allocate()");
        let sweep = format!("sweep --calls @alloc -- $python -c '{program}'");
        let sweep = project.run(&format!("export PYTHONPATH=installed {before}; {sweep}"));
        sweep.expect_success()
    };
    let advised = sweep("IMPORT_SECONDS=2", "pass").expect_stderr("add --preload heavy");
    assert!(
        report(&advised)["notes"]
            .to_string()
            .contains("--preload heavy")
    );
    // An installed module that saves next to nothing does not stand in for a slow one of its own.
    project.write("installed/light.py", "import time; time.sleep(0.1)");
    project.write("tables.py", "import time; time.sleep(1.5)");
    sweep("", "import tables, light").expect_stderr("add --preload tables");
    let idle = sweep("", "import time; time.sleep(2)");
    assert!(!idle.stderr.contains("--preload"), "{idle:#?}");
}
