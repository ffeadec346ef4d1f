use cufaultinj_core::config::{MAX_BYTES, MAX_RULES, Size, schema};
use cufaultinj_core::{Config, RuleSpec, select};
use serde_json::json;

use crate::support::{id, rule};

fn refusal(text: &str) -> String {
    Config::parse(text, "f.json").unwrap_err().to_string()
}

#[test]
fn a_config_as_people_save_it_equals_the_clean_one() {
    let clean = r#"{"seed": 7, "dynamic": true, "logLevel": 3, "rules": [
        {"call": ["@alloc"], "code": 2, "times": 1000, "minBytes": 1048576, "percent": 2.5}]}"#;
    let saved = "\u{feff}// nightly\r\n{\r\n\t\"$schema\": \"s.json\", \"_a\": 1, \"_a\": 2,\r\n\
        \"seed\": \" 7\", \"dynamic\": \"True\", \"logLevel\": \"WARNING\", /* why */\r\n\
        \"rules\": [{\"call\": \"@alloc \", \"call_comment\": [], \"fault\": \"error\", \"every\": 1,\r\n\
        \"code\": \"CUDA_ERROR_OUT_OF_MEMORY\", \"times\": 1e3, \"minBytes\": \"1 MiB\",\r\n\
        \"percent\": \"2.5\", \"skip\": 0.0, \"mayNotFire\": false, \"kernel\": null,},],}\r\n";
    assert_eq!(
        Config::parse(saved, "a").unwrap(),
        Config::parse(clean, "b").unwrap()
    );
}

#[test]
fn a_refusal_has_the_place_and_the_nearest_name() {
    for (text, expected) in [
        (
            "{\n  \"sede\": 1}",
            r#"f.json:2:3: unknown key "sede"; did you mean "seed"?"#,
        ),
        (
            "{\"seed\": 1,\n\"seed\": 2}",
            r#"f.json:2:1: duplicate key "seed""#,
        ),
        (
            r#"{"rules": [{"call": "cudaMaloc"}]}"#,
            r#"1:21: "call": unknown function "cudaMaloc"; did you mean "cudaMalloc"?"#,
        ),
        (
            r#"{"rules": [{"call": ["@free", "@aloc"]}]}"#,
            r#"1:31: unknown group "@aloc"; did you mean "@alloc"?"#,
        ),
        (
            r#"{"rules": [{"call": "alloc"}]}"#,
            r#"did you mean "@alloc"?"#,
        ),
        (
            r#"{"rules": [{"call": "*", "code": "cudaErrorLaunchFail"}]}"#,
            r#"mean "cudaErrorLaunchFailure"?"#,
        ),
        (
            r#"{"rules": [{"call": "*", "fault": "Trap"}]}"#,
            r#"did you mean "trap"?"#,
        ),
        (
            r#"{"rules": [{"name": "a"}]}"#,
            r#"1:12: the key "call" is required"#,
        ),
        (
            r#"{"rules": {"call": "*"}}"#,
            "expected a list, not an object",
        ),
        (
            r#"{"seed": -1}"#,
            r#""seed": expected a whole number, 0 or more, not "-1""#,
        ),
        (
            "{\"seed\": 1\n \"dynamic\": true}",
            "f.json:1:11: Expected comma",
        ),
        ("// nothing\n", "there is nothing here"),
        (
            r#"{"rules": [{"name": "a", "call": "*"}, {"name": "a", "call": "*"}]}"#,
            r#"two rules are named "a""#,
        ),
    ] {
        assert!(
            refusal(text).contains(expected),
            "{text}: {}",
            refusal(text)
        );
    }
}

#[test]
fn a_rule_that_cannot_work_is_refused_with_the_reason() {
    for (fields, expected) in [
        (r#""call": []"#, "names no function"),
        (r#""call": 214"#, "runtime:214"),
        (r#""call": "cudaNothing*""#, "matches no function"),
        (r#""call": "*Gemm*""#, r#"must start with "cublas""#),
        (r#""call": "@alloc", "except": "*""#, "leaves none"),
        (r#""call": "cudaGetErrorString""#, "return a status"),
        (r#""call": "@alloc", "kernel": "k""#, "kernel launches"),
        (r#""call": "@launch", "fault": "corrupt""#, "linear copies"),
        (r#""call": "@launch", "minBytes": 1"#, "have a size"),
        (
            r#""call": "@copy", "fault": "short""#,
            "cuFile reads and writes",
        ),
        (r#""call": "@copy", "path": "*""#, "cuFile handle"),
        (r#""call": "@copy", "code": "EIO""#, "for cuFile calls"),
        (r#""call": "cuFileRead", "code": 2"#, "no cuFile error"),
        (
            r#""call": "cuFileDriverOpen", "code": "EIO""#,
            "reads and writes",
        ),
        (r#""call": "@file", "fault": "trap""#, "CUDA calls"),
        (r#""call": "*", "code": 0"#, "means success"),
        (r#""call": "*", "code": 12345"#, "unknown code"),
        (
            r#""call": "*", "fault": "delay", "millis": 31536000001"#,
            "at most 31536000000",
        ),
        (
            r#""call": "@copy", "fault": "corrupt", "value": "nan""#,
            "known type",
        ),
        (
            r#""call": "@blas", "fault": "corrupt", "value": "inf""#,
            "unknown value",
        ),
        (
            r#""call": "@blas", "fault": "corrupt", "value": "nan", "bits": 1"#,
            "either",
        ),
        (r#""call": "@blas", "value": "nan""#, "does not go with"),
        (r#""call": "ncclSend", "fault": "corrupt""#, "collectives"),
        (
            r#""call": "ncclCommAbort", "fault": "sticky""#,
            "NCCL's collectives",
        ),
        (r#""call": "*", "millis": 5"#, "does not go with"),
        (
            r#""call": "@copy", "fault": "corrupt", "capturing": true"#,
            "does not go with",
        ),
        (
            r#""call": "@copy", "fault": "corrupt", "bits": 9, "maxBytes": 1"#,
            "no call can match",
        ),
        (r#""call": "*", "times": 0"#, "at least 1"),
        (r#""call": "*", "percent": 100.5"#, "from 0 to 100"),
        (r#""call": "*", "percent": "NaN""#, "expected a number"),
        (
            r#""call": "@alloc", "minBytes": 2, "maxBytes": 1"#,
            "no call can match",
        ),
        (
            r#""call": "*", "afterMillis": 18446744073709551615"#,
            "at most",
        ),
    ] {
        let message = RuleSpec::parse(&format!("{{{fields}}}"))
            .unwrap_err()
            .to_string();
        assert!(message.contains(expected), "{fields}: {message}");
    }
}

#[test]
fn keys_inside_env_are_never_comments() {
    let env = rule(r#"{"call": "*", "env": {"_RANK": 1, "comment": "x"}}"#).env;
    assert_eq!(
        serde_json::to_value(env).unwrap(),
        json!({"_RANK": "1", "comment": "x"})
    );
}

#[test]
fn patterns_cover_what_the_manual_says() {
    let covers = |pattern: &str, name: &str| select(&[pattern]).unwrap().contains(id(name));
    assert!(covers("cuMemAlloc", "cuMemAlloc_v2") && !covers("cuMemAlloc", "cuMemAllocAsync"));
    assert!(covers("cudaMemcpy*Async", "cudaMemcpyAsync_ptsz"));
    assert!(covers("runtime:214", "cudaLaunchKernel_ptsz"));
    assert!(covers("driver:*", "cuMemAlloc_v2") && !covers("driver:*", "cudaMalloc"));
    assert!(covers("@alloc", "cuMemAllocAsync_ptsz") && !covers("@alloc", "cudaMalloc"));
    assert!(!covers("*", "cuGetProcAddress") && covers("cuGetProcAddress", "cuGetProcAddress"));
    assert!(!covers("cu*", "cuFileRead") && covers("cuFile*", "cuFileRead"));
}

#[test]
fn sizes_have_the_units_that_people_mean() {
    for (text, bytes) in [
        ("4096", 4096),
        ("64MiB", 64 << 20),
        ("2g", 2 << 30),
        ("1.5 KiB", 1536),
        ("1GB", 1_000_000_000),
    ] {
        assert_eq!(text.parse(), Ok(Size(bytes)));
    }
    for text in ["", "-1", "1,024", "much", "99999999999GiB"] {
        assert!(text.parse::<Size>().is_err(), "{text}");
    }
}

#[test]
fn an_unnamed_rule_keeps_its_name_when_it_moves() {
    let names = |text| {
        Config::parse(text, "")
            .unwrap()
            .rules
            .into_iter()
            .map(|r| r.name.unwrap())
    };
    let before: Vec<_> = names(r#"{"rules": [{"call": "@free"}]}"#).collect();
    let after: Vec<_> =
        names(r#"{"rules": [{"call": "@copy"}, {"call": "@free"}, {"call": "@free"}]}"#).collect();
    assert_eq!(before[0], after[1]);
    assert_ne!(after[1], after[2]);
}

#[test]
fn the_limits_hold_exactly() {
    let rules = |count| {
        format!(
            r#"{{"rules": [{}]}}"#,
            r#"{"call": "cuMemFree"},"#.repeat(count)
        )
    };
    assert_eq!(
        Config::parse(&rules(MAX_RULES), "").unwrap().rules.len(),
        MAX_RULES
    );
    assert!(refusal(&rules(MAX_RULES + 1)).contains("limit of 10000"));
    assert!(Config::parse(&format!("{{}}{}", " ".repeat(MAX_BYTES - 2)), "").is_ok());
    assert!(refusal(&format!("{{}}{}", " ".repeat(MAX_BYTES - 1))).contains("1 MiB"));
    assert!(
        Config::read("/dev/zero".as_ref())
            .unwrap_err()
            .to_string()
            .contains("1 MiB")
    );
}

#[test]
fn the_schema_has_the_keys_and_names() {
    let schema = schema();
    assert!(schema["properties"]["cudaDriverFaults"].is_object());
    assert_eq!(schema["definitions"]["Rule"]["required"], json!(["call"]));
    assert_eq!(
        schema["definitions"]["Rule"]["additionalProperties"],
        json!(false)
    );
    assert!(
        schema["definitions"]["Pattern"]["anyOf"][0]["enum"]
            .as_array()
            .unwrap()
            .contains(&json!("@alloc"))
    );
}

#[test]
fn a_fraction_of_a_byte_is_refused() {
    let limit = |size| Config::parse(&format!(r#"{{"memoryLimit": {size}}}"#), "test");
    for size in ["0.8", "\"1.024\""] {
        let refusal = limit(size).unwrap_err().to_string();
        assert!(refusal.contains("whole number of bytes"), "{refusal}");
    }
    assert_eq!(limit("\"1.5KiB\"").unwrap(), limit("1536.0").unwrap());
}
