//! What becomes of the program when the command is killed.

use cufaultinj_tests::{Scenario, eventually, product};

use crate::{is_alive, on_script, signal, tool};

const RECORDING: &str = include_str!("../../fixtures/0.1.0/events/processes.jsonl");
/// Prints the job's folder, and the ids of itself, a child and an orphan in a session of its own.
const FAMILY: &str = "sleep 100 & child=$!; orphan=$(setsid sh -c 'sleep 100 >&- & echo $!'); \
    echo $CUFAULTINJ_JOB $$ $child $orphan; wait";

#[track_caller]
fn expect_all_to_go(line: &str) {
    let (folder, pids) = line.split_once(' ').unwrap();
    let runs = |pid: &str| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
        stat.is_ok_and(|stat| !stat.contains(") Z "))
    };
    eventually("their end", || !pids.split(' ').any(runs));
    eventually("the folder to go", || !std::fs::exists(folder).unwrap());
}

#[test]
fn the_whole_program_ends_with_the_command() {
    for args in [&["run"][..], &["trace"], &["replay", "recording"]] {
        let mut session = on_script(args, FAMILY).file("recording", RECORDING).start();
        let line = session.next_line().unwrap();
        assert_eq!(line.split(' ').filter(|pid| is_alive(pid)).count(), 4);
        signal(session.pid(), libc::SIGKILL);
        expect_all_to_go(&line);
    }
}

#[test]
fn a_daemon_ends_when_the_commands_group_is_killed() {
    // Field 6 is the session, which the program's parent leaves once it has started the program.
    let kill = "until [ $(cut -d' ' -f6 /proc/$PPID/stat) = $PPID ]; do :; done; kill -9 0";
    let mut session = on_script(&["run"], &FAMILY.replace("wait", kill)).start();
    expect_all_to_go(&session.next_line().unwrap());
}

#[test]
fn a_program_that_ends_by_itself_may_leave_a_daemon() {
    let script =
        r#""$0" trace -- sh -c 'mkfifo in out; (cat <in >out &)'; echo alive >in; cat out"#;
    let shell = Scenario::of("sh").args(["-c", script]);
    let outcome = shell.arg(product("cufaultinj")).run().expect_success();
    assert_eq!(outcome.stdout, "alive\n");
}

#[test]
fn the_program_has_the_terminal() {
    let Some(script) = tool("script") else { return };
    // Fields 5 and 8 are its process group, and the terminal's foreground one.
    let program = r#"set -- $(cat /proc/$$/stat); [ $5 = $8 ] && echo front >/dev/tty"#;
    let run = format!("\"$CLI\" trace -- sh -c '{program}'");
    let terminal = Scenario::of(script).args(["-qec", &run, "/dev/null"]);
    let outcome = terminal.env("CLI", product("cufaultinj")).run();
    assert!(outcome.expect_success().stdout.starts_with("front"));
}
