//! The engine and the translation against models small enough to read, on seeded inputs.

use std::collections::BTreeMap;

use cufaultinj_core::Config;
use cufaultinj_core::engine::Lane;
use proptest::prelude::*;
use proptest::{collection, option, sample};
use serde_json::json;

use crate::support::{Fake, call_under, engine, hits, id, seeded};

const CALLS: [&str; 3] = ["cuMemAlloc_v2", "cuMemAllocManaged", "cuMemcpy"];

#[derive(Debug, Clone)]
struct Model {
    calls: Vec<&'static str>,
    min_bytes: u64,
    skip: u64,
    every: u64,
    burst: u64,
    times: u64,
}

fn model() -> impl Strategy<Value = Model> {
    (
        sample::subsequence(&CALLS, 1..=3),
        0..3_u64,
        0..6_u64,
        1..5_u64,
        1..4_u64,
        1..9_u64,
    )
        .prop_map(|(calls, min_bytes, skip, every, burst, times)| Model {
            calls,
            min_bytes,
            skip,
            every,
            burst,
            times,
        })
}

/// Keys of one section, from the highest precedence to the lowest, with the calls that they cover.
const KEYS: [(&str, &[&str]); 4] = [
    ("214", &["cudaLaunchKernel_ptsz"]),
    ("cudaMemcpyAsync_ptsz", &["cudaMemcpyAsync_ptsz"]),
    (
        "cudaMemcpyAsync",
        &["cudaMemcpyAsync", "cudaMemcpyAsync_ptsz"],
    ),
    (
        "cudaLaunchKernel",
        &["cudaLaunchKernel", "cudaLaunchKernel_ptsz"],
    ),
];

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_first_rule_that_fires_wins_and_all_count(
        rules in collection::vec(model(), 1..5),
        calls in collection::vec((sample::select(&CALLS[..]), 0..4_u64), 0..60),
    ) {
        let texts = rules.iter().enumerate().map(|(name, r)| json!({
            "name": name.to_string(), "call": r.calls, "minBytes": r.min_bytes,
            "skip": r.skip, "every": r.every, "burst": r.burst, "times": r.times,
        }).to_string()).collect::<Vec<_>>();
        let engine = engine(&texts.iter().map(String::as_str).collect::<Vec<_>>());
        let mut lane = Lane::new(engine);
        // Matched, injected, and what is left of the burst.
        let mut states = vec![(0, 0, 0); rules.len()];
        for (name, bytes) in calls {
            let mut winner = None;
            for (index, (r, (n, injected, left))) in rules.iter().zip(&mut states).enumerate() {
                if !r.calls.contains(&name) || bytes < r.min_bytes {
                    continue;
                }
                *n += 1;
                let due = *left > 0 || (*n > r.skip && (*n - r.skip) % r.every == 0);
                if winner.is_none() && due && *injected < r.times {
                    (winner, *injected) = (Some(index.to_string()), *injected + 1);
                    *left = if *left > 0 { *left } else { r.burst } - 1;
                }
            }
            prop_assert_eq!(call_under(&mut lane, &Fake(id(name), bytes), None), winner);
        }
        let counts: Vec<_> = engine.counts().rules.iter().map(|c| (c.matched, c.injected)).collect();
        prop_assert_eq!(counts, states.iter().map(|s| (s.0, s.1)).collect::<Vec<_>>());
    }

    #[test]
    fn percent_is_the_share_that_fires_and_more_only_adds(seed: u64, percent in 0.5..90.0_f64) {
        let fired = |percent: f64| {
            let engine = engine(&[&json!({"call": "@alloc", "percent": percent}).to_string()]);
            engine.set_seed(seed).unwrap();
            hits(engine, 2000)
        };
        let (fewer, more) = (fired(percent), fired(percent + 10.0));
        let deviation = (2000.0 * percent / 100.0 * (1.0 - percent / 100.0)).sqrt();
        prop_assert!((fewer.len() as f64 - 20.0 * percent).abs() < 5.0 * deviation);
        prop_assert!(fewer.iter().all(|n| more.binary_search(n).is_ok()));
    }

    #[test]
    fn each_function_obeys_its_most_specific_nvidia_entry(
        entries in collection::vec(option::of(any::<bool>()), 5),
    ) {
        let keys = KEYS.iter().map(|(key, _)| *key).chain(["*"]);
        let present: Vec<_> = keys.zip(entries).filter_map(|(key, on)| Some((key, on?))).collect();
        let section: BTreeMap<_, _> = present.iter().map(|&(key, on)| {
            (key, json!({"percent": if on { 100 } else { 0 }, "substituteReturnCode": 1}))
        }).collect();
        let config = Config::parse(&json!({"cudaRuntimeFaults": section}).to_string(), "").unwrap();
        prop_assert_eq!(&Config::parse(&serde_json::to_string(&config).unwrap(), "").unwrap(), &config);
        let engine = engine(&[]);
        engine.apply_config(config).unwrap();
        for name in KEYS.iter().flat_map(|(_, calls)| *calls).chain(&["cudaFree"]) {
            let covers = |key| key == "*" || KEYS.iter().any(|(k, calls)| *k == key && calls.contains(name));
            let owner = present.iter().find(|(key, _)| covers(*key)).filter(|(_, on)| *on);
            let winner = call_under(&mut Lane::new(engine), &Fake(id(name), 1), None);
            prop_assert_eq!(winner, owner.map(|(key, _)| format!("cudaRuntimeFaults.{key}")));
        }
    }
}
