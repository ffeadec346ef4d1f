//! What `--preload` cannot serve. The program is not run.

use super::Project;

#[track_caller]
fn expect_refusal(project: &Project, arguments: &str, status: i32, why: &str) {
    project.write("program.py", "open('ran', 'a').write('.')");
    let refused = project.run(&format!("sweep --preload {arguments}"));
    refused.expect_status(status).expect_stderr(why);
    assert!(project.take("ran").is_empty() && project.is_tidy());
}

#[test]
fn a_command_that_does_not_become_python_is_refused() {
    let project = Project::new();
    project.write("job.sh", "#!/bin/sh\npython3 program.py");
    project.write("bin/python", "#!/bin/sh\npython3 \"$@\"; echo done");
    project.write("isolated", "#!/usr/bin/env -S python3 -E\nimport program");
    project.write("old/python", "#!/bin/sh\necho too old; exit 3");
    for (command, status, why) in [
        ("./job.sh", 78, "./job.sh is neither Python 3 nor"),
        ("sh -c 'python3 program.py'", 78, "sh is neither"),
        ("bin/python program.py", 78, "starts Python as its child"),
        ("$python -uI program.py", 78, "Python's -I keeps it"),
        ("./isolated", 78, "Python's -E keeps it"),
        ("old/python", 78, "status 3 without starting a Python"),
        ("python3.99 program.py", 127, "command not found"),
    ] {
        expect_refusal(&project, &format!("json -- {command}"), status, why);
    }
    expect_refusal(&project, "'os; x' -- $python", 2, "give a module's name");
}

#[test]
fn an_import_that_cannot_be_forked_is_refused_by_name() {
    let project = Project::new();
    let thread = "threading.Thread(target=time.sleep, args=[600]).start()";
    for (body, why) in [
        ("import absent", "bad cannot be imported: ModuleNotFound"),
        ("sys.exit('no')", "bad cannot be imported: SystemExit: no"),
        ("os.abort()", "died of SIGABRT during the imports"),
        ("slow.start()", "importing bad starts CUDA"),
        (thread, "importing bad leaves threads running"),
        ("log = open('result', 'w')", "result open, which all runs"),
        ("ends = os.pipe()", "importing bad leaves pipe:"),
        ("sys.stdin.read()", "importing bad reads standard input"),
        (
            "count = mmap.mmap(-1, 8)",
            "importing bad maps shared memory",
        ),
    ] {
        let imports = "import mmap, os, slow, sys, threading, time";
        project.write("bad.py", &format!("{imports}\n{body}"));
        expect_refusal(&project, "json,bad,csv -- $python -B program.py", 78, why);
    }
}

#[test]
fn a_process_that_gets_the_imports_environment_stops_the_sweep() {
    let project = Project::new();
    project.write("keeps.py", "import os; ENV = dict(os.environ)");
    let child = "[sys.executable, '-c', 'import slow; slow.start()']";
    let program = format!("import keeps, subprocess, sys; subprocess.run({child}, env=keeps.ENV)");
    project.write("program.py", &program);
    let sweep = project.run("sweep --preload keeps -- $python program.py");
    sweep
        .expect_status(1)
        .expect_stderr("out of the runs' reach");
}
