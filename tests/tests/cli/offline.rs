//! The commands that need no CUDA.

use cufaultinj_tests::json;

use crate::{cli, printed_json};

#[test]
fn check_prints_one_form_for_each_meaning() {
    let canonical = |text: &str| {
        let check = cli(&["check", "faults.json", "--json"]).env_remove("LD_LIBRARY_PATH");
        check
            .file("faults.json", text)
            .run()
            .expect_success()
            .stdout
    };
    let plain = canonical(r#"{"rules": [{"call": "@alloc", "code": 2, "minBytes": 1024}]}"#);
    let dressed = r#"// a comment
        {"rules": [{"minBytes": "1KiB", "call": ["@alloc"], "percent": "100",
                    "code": "CUDA_ERROR_OUT_OF_MEMORY",}]}"#;
    assert!(plain.contains("cudaErrorMemoryAllocation"), "{plain}");
    assert_eq!(canonical(dressed), plain);
    assert_eq!(canonical(&plain), plain);
}

#[test]
fn check_refuses_with_a_position_and_a_suggestion() {
    let text = "{\"rules\": [\n{\"call\": \"cudaMaloc\"}]}";
    let outcome = cli(&["check", "bad.json"]).file("bad.json", text).run();
    let outcome = outcome.expect_status(78).expect_stderr("bad.json:2:");
    assert_eq!(outcome.expect_stderr("cudaMalloc").stdout, "");
}

#[test]
fn calls_says_which_failed_calls_have_no_effect() {
    let first = |pattern| {
        let outcome = cli(&["calls", pattern, "--json"]).run().expect_success();
        printed_json(&outcome)[0].clone()
    };
    let malloc = first("cudaMalloc");
    assert_eq!(malloc["group"], "@alloc");
    assert_eq!(malloc["noEffect"], true);
    let out_of_memory = json!({"name": "cudaErrorMemoryAllocation", "code": 2});
    assert_eq!(malloc["errors"][0], out_of_memory);
    assert_eq!(first("cudaGetDevice")["noEffect"], false);
    assert_eq!(first("cudaGetErrorString")["returnsStatus"], false);

    let table = cli(&["calls", "@launch"]).run().expect_success().stdout;
    assert!(table.contains("cuGraphLaunch") && !table.contains("cudaMalloc"));
    let unknown = cli(&["calls", "@aloc"]).run();
    unknown.expect_status(78).expect_stderr("@alloc");
}

#[test]
fn help_schema_and_completions_are_printed() {
    for command in [
        "run", "sweep", "trace", "replay", "calls", "check", "doctor",
    ] {
        let help = cli(&[command, "--help"]).run().expect_success().stdout;
        assert!(help.contains(&format!("  cufaultinj {command}")), "{help}");
    }
    let schema = printed_json(&cli(&["schema"]).run().expect_success());
    assert!(schema["properties"]["rules"].is_object());
    let script = cli(&["completions", "bash"]).run().expect_success().stdout;
    assert!(script.contains("--every-call") && !script.contains("supervise"));
}
