//! `corrupt` on a matrix product.

use cufaultinj_tests::*;

use crate::with_rule;

const NAN: &str = r#"{"call": "@blas", "fault": "corrupt", "value": "nan"}"#;

#[test]
fn one_element_is_a_nan_in_stream_order_and_never_one_in_a_gap() {
    standin_only!();
    for call in ["@blas", "cublasLtMatmul"] {
        let mut steps = with_rule(json!({"call": call, "fault": "corrupt", "value": "nan"}));
        steps
            .ok("create_stream")
            .ok("blas_stream")
            .api("set_seed 1");
        let mut batches = [false; 3];
        for _ in 0..12 {
            let found = steps.answer("batched_gemm");
            let element = steps.last_event()["element"].as_u64().unwrap();
            let (batch, column, row) = (element / 8, element % 8 / 2, element % 2);
            assert_eq!(found, json!([30 * batch + 5 * column + row]));
            batches[batch as usize] = true;
        }
        assert_eq!(batches, [true; 3]);
        steps.expect_count("it", 12, 12);
        steps.finish();
    }
}

#[test]
fn a_layout_whose_elements_cannot_be_found_is_no_match() {
    standin_only!();
    let mut steps = with_rule(serde_json::from_str(NAN).unwrap());
    // Complex numbers in two planes, and a group of matrices with shapes of their own.
    steps.ok("lt_gemm 4 512 0").ok("lt_gemm 0 0 2");
    steps.expect_count("it", 0, 0).expect("result", 2);
    steps.ok("lt_gemm 4 0 0").expect_count("it", 1, 1);
    steps.finish();
}

#[test]
fn replay_spoils_the_same_elements() {
    standin_only!();
    let cli = |args: &[&str]| {
        let scenario = Scenario::of(product("cufaultinj")).args(args).arg("--");
        let scenario = scenario.arg(program("library_steps")).arg("blas_create");
        scenario.args(["batched_gemm"; 6]).run().expect_success()
    };
    let run = cli(&["run", "--rule", NAN, "--events", "events.jsonl"]);
    assert!(
        run.events().len() == 6 && !run.stdout.contains("[]"),
        "{run:#?}"
    );
    let events = run.folder().join("events.jsonl");
    assert_eq!(
        cli(&["replay", events.to_str().unwrap()]).stdout,
        run.stdout
    );
}
