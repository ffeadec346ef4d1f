//! Programs that hold the loader's locks, have small stacks, change their ids, or are debugged.

use cufaultinj_tests::{Scenario, root, standin_only};

use crate::programs::built;
use crate::{cli, report, runs, sweep_with, tool};

const FROM_LIBRARY: &str = r#"--rule={"call": "@alloc", "caller": "call_through"}"#;
/// To find the stream, the library looks up another of cuBLAS's functions.
const STALL: &str = r#"--rule={"call": "cublasSgemm", "fault": "stall", "millis": 1}"#;
const RUN: [&str; 4] = ["run", FROM_LIBRARY, STALL, "--events=events.jsonl"];

fn host(args: &[&str], mode: &str) -> Scenario {
    let scenario = cli(args).args(["--", "./host", mode]);
    built(
        scenario,
        include_str!("programs/host.c"),
        "-rdynamic -o host",
    )
}

#[track_caller]
fn expect_both_faults(scenario: Scenario) {
    let outcome = scenario.run().expect_success();
    assert_eq!(outcome.stdout, "cuBLAS 0, allocation 2\n");
    assert_eq!(outcome.events().len(), 2);
}

#[test]
fn first_calls_do_not_wait_for_a_callback_of_dl_iterate_phdr() {
    standin_only!();
    expect_both_faults(host(&RUN, "in_callback"));
}

#[test]
fn a_threads_first_calls_do_not_wait_for_a_librarys_constructor() {
    standin_only!();
    let library = "void *work(void *); void on_thread(void *(*)(void *), unsigned long);
        __attribute__((constructor)) static void at_load(void) { on_thread(work, 0); }";
    let scenario = host(&RUN, "in_constructor");
    expect_both_faults(built(scenario, library, "-shared -o libother.so"));
}

#[test]
fn stacks_stay_right_while_libraries_come_and_go() {
    standin_only!();
    let scenario = host(&["run", FROM_LIBRARY], "beside_unloading");
    let outcome = built(scenario, "int other;", "-shared -o libother.so").run();
    assert_eq!(outcome.expect_success().stdout, "all failed\n");
}

#[test]
fn a_thread_with_a_small_stack_starts_cuda_and_gets_its_faults() {
    standin_only!();
    expect_both_faults(host(&RUN, "small_stack"));
    let sweep = host(
        &sweep_with(&["--calls=@alloc", "--check=true"]),
        "small_stack",
    );
    let report = report(&sweep.run().expect_success());
    assert!(runs(&report).len() >= 2, "{report:#}");
    assert!(
        runs(&report)
            .iter()
            .all(|run| run["verdict"] == "recovered")
    );
}

#[test]
fn setgid_and_setuid_return_in_a_sweep() {
    standin_only!();
    let sweep = host(&sweep_with(&["--calls=@alloc", "--timeout=60"]), "sets_ids");
    let report = report(&sweep.run().expect_success());
    assert_eq!(runs(&report)[0]["verdict"], "reported");
}

#[test]
fn under_gdb_a_library_that_is_loaded_later_gets_its_faults_and_gdb_sees_it() {
    standin_only!();
    let Some(gdb) = tool("gdb") else { return };
    let scenario = cli(&["run", r#"--rule={"call": "cublasCreate"}"#, "--"]).arg(gdb);
    let scenario = scenario.args(["-nx", "-batch", "-ex=set breakpoint pending on"]);
    let scenario = scenario.args([
        "-ex=break call_through",
        "-ex=run plain",
        "-ex=continue",
        "host",
    ]);
    let outcome = built(scenario, include_str!("programs/host.c"), "-o host").run();
    let printed = outcome.expect_success().stdout;
    assert!(printed.contains("cuBLAS 3, allocation 0"), "{printed}");
    assert!(printed.contains("Breakpoint 1, call_through"), "{printed}");
}

#[test]
fn a_driver_that_is_unloaded_and_loaded_elsewhere_gets_its_faults() {
    standin_only!();
    let program = r#"
        #include <dlfcn.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #define CALL(name, ...) ((int (*)())dlsym(driver, name))(__VA_ARGS__)
        int main(void) {
          for (int round = 0; round < 2; round++) {
            void *driver = dlopen("./driver.so", RTLD_NOW), *context, *memory;
            long old = (long)dlsym(driver, "cuInit") & -65536;
            CALL("cuInit", 0), CALL("cuDevicePrimaryCtxRetain", &context, 0);
            CALL("cuCtxSetCurrent", context);
            printf("%d ", CALL("cuMemAlloc_v2", &memory, 8L));
            dlclose(driver);
            mmap((void *)old, 65536, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (dlopen("./driver.so", RTLD_NOW | RTLD_NOLOAD)) return 1;
          }
        }"#;
    // The stand-in's own file is marked never to be unloaded.
    let objects = std::fs::read_dir(root().join("build/standin/obj/driver")).unwrap();
    let objects = Vec::from_iter(objects.map(|it| it.unwrap().path().display().to_string()));
    let options = "-shared -Wl,-soname,libcuda.so.1,-Bsymbolic-functions -o driver.so";
    let scenario = cli(&[
        "run",
        r#"--rule={"call": "@alloc", "device": 0}"#,
        "--",
        "./p",
    ]);
    let scenario = built(scenario, "", &format!("{options} {}", objects.join(" ")));
    let outcome = built(scenario, program, "-o p").run();
    assert_eq!(outcome.expect_success().stdout, "2 2 \n");
}
