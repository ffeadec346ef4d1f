//! Nothing passes where an error has kept faults from calls, or a crash from being seen.

use cufaultinj_tests::{Outcome, Scenario, product, standin_only};

use crate::programs::built;
use crate::{cli, report, subject, sweep_with, verdicts};

fn sweep_without_ptrace(script: &str) -> Outcome {
    let scenario = Scenario::of("env")
        .arg("./no_ptrace")
        .arg(product("cufaultinj"));
    let scenario = scenario.args(sweep_with(&["--", "sh", "-c", script, &subject()]));
    built(
        scenario,
        include_str!("programs/no_ptrace.c"),
        "-o no_ptrace",
    )
    .run()
}

#[test]
fn without_ptrace_a_crash_that_a_script_hides_does_not_pass() {
    standin_only!();
    let report = report(&sweep_without_ptrace("$0 crashes || exit 1").expect_status(1));
    assert_eq!(report["outcome"], "inconclusive");
    assert!(
        report["doubts"][0]
            .as_str()
            .unwrap()
            .contains("allow ptrace")
    );
}

#[test]
fn without_ptrace_what_can_be_seen_keeps_its_verdict() {
    standin_only!();
    let passed = report(&sweep_without_ptrace("$0 retries reports || exit 1").expect_success());
    assert_eq!(verdicts(&passed), ["retries recovered", "reports reported"]);
    for script in ["exec $0 crashes", "$0 crashes; exit $?"] {
        let failed = report(&sweep_without_ptrace(script).expect_status(1));
        assert_eq!(verdicts(&failed), ["crashes crashed"]);
        assert_eq!(failed["doubts"].as_array().unwrap().len(), 0);
    }
}

/// Its first function has a debugger's breakpoint.
const BLAS: &str = r#"
    #ifdef __x86_64__
    #define TRAP "int3"
    #else
    #define TRAP "brk 0"
    #endif
    asm(".globl cublasCreate_v2; .type cublasCreate_v2, %function; cublasCreate_v2:" TRAP
        "; .rept 16; nop; .endr; ret; .size cublasCreate_v2, . - cublasCreate_v2");"#;

/// It loads that library once CUDA has started.
const PROGRAM: &str = r#"
    #include <cuda_runtime.h>
    #include <cufaultinj.h>
    #include <dlfcn.h>
    #include <stdio.h>
    static void body(cufaultinj_run *run, void *data) {
      void *memory;
      if (!cudaMalloc(&memory, 8)) cudaFree(memory);
      dlopen("./libblas.so", RTLD_NOW);
    }
    int main(void) {
    #ifdef IN_TEST
      return cufaultinj_sweep("{\"rule\": {\"call\": [\"@alloc\", \"cublasCreate\"]}}", body, 0, 0);
    #endif
      body(0, 0);
      return puts("result 1") < 0;
    }"#;

fn with_unfit_library(scenario: Scenario, options: &str) -> Outcome {
    let scenario = built(
        scenario,
        BLAS,
        "-shared -Wl,-soname,libcublas.so.0 -o libblas.so",
    );
    built(scenario, PROGRAM, options).run()
}

#[test]
fn a_library_that_cannot_be_hooked_as_it_loads_fails_whatever_needs_it() {
    standin_only!();
    const WHY: &str = "out of reach: cublasCreate_v2 cannot be hooked safely: it has a debugger's";
    let on_program = |args: &[&str]| with_unfit_library(cli(args).args(["--", "./p"]), "-o p");
    let rule = r#"--rule={"call": ["@alloc", "cublasCreate"]}"#;
    on_program(&["run", rule])
        .expect_status(1)
        .expect_stderr(WHY);
    let report = report(&on_program(&sweep_with(&[rule])).expect_status(1));
    assert_eq!(report["outcome"], "inconclusive");
    assert!(report["doubts"][0].as_str().unwrap().contains(WHY));

    let in_test = Scenario::of("env").arg("./p");
    let outcome = with_unfit_library(in_test, "-DIN_TEST -lcufaultinj -o p").expect_stderr(WHY);
    assert!(!outcome.status.success(), "{outcome:#?}");

    on_program(&["run", r#"--rule={"call": "@alloc"}"#]).expect_success();
    on_program(&sweep_with(&["--calls=@alloc"])).expect_success();
}

#[test]
fn a_linked_library_that_cannot_be_hooked_is_named() {
    standin_only!();
    let rule = r#"--rule={"call": "cublasSgemm", "mayNotFire": true}"#;
    let scenario = cli(&[
        "run",
        rule,
        "--",
        "sh",
        "-c",
        "LD_PRELOAD=./libblas.so:$LD_PRELOAD /bin/true",
    ]);
    let outcome = with_unfit_library(scenario, "-o p");
    outcome
        .expect_status(1)
        .expect_stderr("a library is out of reach");
}
