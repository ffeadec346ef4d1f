use cufaultinj_core::Config;
use serde_json::{Value, json};

fn translate(config: Value) -> Result<Value, String> {
    let parsed = Config::parse(&config.to_string(), "f").map_err(|error| error.to_string())?;
    Ok(serde_json::to_value(parsed.rules).unwrap())
}

#[test]
fn entries_become_rules_in_order_of_precedence() {
    let rules = translate(json!({"cudaRuntimeFaults": {
        "*": {"percent": 1, "injectionType": 1, "interceptionCount": 9},
        "cudaMalloc": {"percent": 100, "substituteReturnCode": 2},
        "214": {"percent": 0, "injectionType": 2, "substituteReturnCode": 0},
    }}));
    let expected = json!([
        {"name": "cudaRuntimeFaults.214", "call": ["runtime:214"], "fault": "error", "percent": 0.0},
        {"name": "cudaRuntimeFaults.cudaMalloc", "call": ["cudaMalloc"], "fault": "error",
         "code": "cudaErrorMemoryAllocation"},
        {"name": "cudaRuntimeFaults.*", "call": ["runtime:*"], "except": ["runtime:214", "cudaMalloc"],
         "fault": "assert", "percent": 1.0, "times": 9, "when": "after"},
    ]);
    assert_eq!(rules, Ok(expected));
}

#[test]
fn only_an_explicit_zero_is_silent() {
    for (entry, must_fire) in [
        (json!({"percent": 0}), false),
        (json!({"injectionType": 0}), true),
        (
            json!({"percent": 50, "injectionType": 0, "interceptionCount": 0}),
            true,
        ),
    ] {
        let text = json!({"cudaDriverFaults": {"cuMemAlloc_v2": entry}}).to_string();
        let rule = &Config::parse(&text, "").unwrap().rules[0];
        assert_eq!(
            (rule.percent, rule.must_fire()),
            (Some(0.0), must_fire),
            "{text}"
        );
    }
}

#[test]
fn a_function_that_starts_with_an_underscore_is_no_comment() {
    let entry = json!({"percent": 1, "injectionType": 0});
    let rules = translate(json!({"cudaRuntimeFaults": {"__cudaLaunchKernel": entry, "_why": "x"}}));
    assert_eq!(rules.unwrap()[0]["call"], json!(["__cudaLaunchKernel"]));
}

#[test]
fn a_function_with_no_status_can_be_shielded_but_not_failed() {
    let section = |entry| translate(json!({"cudaRuntimeFaults": {"cudaGetErrorName": entry}}));
    assert_eq!(section(json!({"percent": 0})), Ok(json!([])));
    assert!(
        section(json!({"percent": 1, "substituteReturnCode": 2}))
            .unwrap_err()
            .contains("status")
    );
}

#[test]
fn mistakes_name_their_fix() {
    for (section, expected) in [
        (
            json!({"cudaMalloc": {"percent": 0}}),
            "belongs in \"cudaRuntimeFaults\"",
        ),
        (
            json!({"cuMemAlloc": {"percent": 5}}),
            "needs a \"substituteReturnCode\"",
        ),
        (
            json!({"cuMemAlloc": {"percent": 5, "injectionType": 3}}),
            "\"injectionType\" must be",
        ),
        (
            json!({"cuMemAlloc": {"precent": 5}}),
            "did you mean \"percent\"",
        ),
        (json!({"99999": {"percent": 0}}), "matches no function"),
    ] {
        let message = translate(json!({"cudaDriverFaults": section})).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}
