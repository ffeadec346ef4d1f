//! What counts as the same result.

use cufaultinj_sweep::compare::{Doubt, Expectation, Judgement, Setting, Tolerance};
use cufaultinj_sweep::content::Source;

use crate::support::part;

fn names_error(line: &str) -> bool {
    line.contains("WARN")
}

fn expectation(clean: &[impl AsRef<[u8]>], source: Source, tolerance: &Tolerance) -> Expectation {
    let mut expectation = Expectation::new(&[part(source, &clean[0])], tolerance, false, false);
    for other in &clean[1..] {
        expectation.learn(&[part(source, other)], &[4242]).unwrap();
    }
    expectation
}

fn judge(clean: &[&str], got: &str) -> Judgement {
    let expectation = expectation(clean, Source::Output, &Tolerance::default());
    expectation
        .judge(&[part(Source::Output, got)], true, &names_error)
        .unwrap()
}

#[track_caller]
fn same(clean: &[&str], got: &str) {
    assert_eq!(judge(clean, got), Judgement::default(), "{:.80}", clean[0]);
}

#[track_caller]
fn other(clean: &[&str], got: &str) {
    assert!(
        judge(clean, got).difference.is_some(),
        "{:.80} and {got:.80}",
        clean[0]
    );
}

#[test]
fn what_a_control_run_changes_is_noise_and_the_rest_of_its_line_counts() {
    let noises = [
        ["took 0 ms", "took 1100 ms", "took 12 ms"],
        ["in 990us", "in 1.1s", "in 12ms"],
        ["after 59s", "after 1m 3s", "after 2m 10s"],
        ["we needed 0.0", "we needed 1.1", "we needed 0.3"],
        ["12.5 GB/s", "3 KB/s", "800 MB/s"],
        ["10:00:00.123Z", "10:00:01.230Z", "10:00:00.400Z"],
        ["0x7f3a10000000", "0x7f3a10800000", "0x7f3a10400000"],
    ];
    for noise in noises {
        for form in ["{} the sum is 10\n", "the sum is 10, {}\n"] {
            let [clean, control, got] = noise.map(|it| form.replace("{}", it));
            other(&[&clean], &got);
            same(&[&clean, &control], &got);
            other(&[&clean, &control], &got.replace("is 10", "is 11"));
        }
    }
}

#[test]
fn lines_without_numbers_count_in_any_order() {
    let clean = ["a 1\nb 2\nall passed\n", "b 2\nall passed\na 1\n"];
    same(&clean, "all passed\nb 2\na 1\n");
    other(&clean, "a 1\nb 2\nsome failed\n");
    other(&clean, "a 1\nb 2\n");
    let twice = judge(&clean, "a 1\nb 2\nall passed\nall passed\n");
    assert!(matches!(twice.doubts[..], [Doubt::Added(..)]));
    let named = ["a 1\nb 2\nsaved as xq\n", "b 2\na 1\nsaved as kw\n"];
    same(&named, "saved as zz\na 1\nb 2\n");
    other(&named, "a 1\nb 2\n");
}

#[test]
fn what_only_looks_like_noise_counts() {
    let results = [
        ("max speed 23 m/s", "max speed 0 m/s"),
        ("mean trip duration: 23.0", "mean trip duration: 0.0"),
        ("latest order: 2023-11-14", "latest order: 2000-11-14"),
        ("checksum 0x7f3779b97f4a", "checksum 0x7f3779b97f4b"),
        ("size,seconds\n8,5", "size,seconds\n8,0"),
        ("thread 0: 5\nthread 1: 6", "thread 1: 6\nthread 0: 5"),
        ("v1.2.3", "v1.2.4"),
        ("# #\n", "## \n"),
    ];
    for (clean, got) in results {
        other(&[clean], got);
    }
}

#[test]
fn whole_numbers_agree_exactly_and_others_within_the_tolerance() {
    other(&["4000000"], "4000001");
    other(&["18446744073709551615"], "18446744073709551614");
    same(&["1000.000"], "1000.900");
    other(&["1000.000"], "1001.100");
    same(&["0.03"], "0.04");
    other(&["0.03"], "0.05");
    same(&["2.00e-08"], "2.01e-08");
    other(&["2.00e-08"], "2.02e-08");
    same(&["-0.000"], "0.000");
    other(&["0.1"], "0");
    other(&["1.5"], "-1.5");
    other(&["loss 0.5", "loss 0.7"], "loss nan");
    let loose = Tolerance {
        rtol: 0.1,
        ..Tolerance::default()
    };
    let judged = expectation(&["1.000"], Source::Output, &loose).judge(
        &[part(Source::Output, "1.090")],
        true,
        &names_error,
    );
    assert_eq!(judged.unwrap(), Judgement::default());
}

#[test]
fn what_varies_between_clean_runs_is_left_out() {
    let clean = ["free 100 sum 10\n", "free 250 sum 10\n"];
    same(&clean, "free 7 sum 10\n");
    other(&clean, "free 100 sum 11\n");
    let clean = [
        "wrote /tmp/a8Xk2.bin, sum 10\n",
        "wrote /tmp/Zq01p.bin, sum 10\n",
    ];
    same(&clean, "wrote /tmp/123456.bin, sum 10\n");
    other(&clean, "wrote /tmp/m3.bin, sum 0\n");
    let clean = ["waiting\nwaiting\nsum 10\n", "compiling\nwaiting\nsum 10\n"];
    same(&clean, "sum 10\n");
    // One line that varies does not hide the others of its shape.
    other(&["1\n2\n900\n", "1\n2\n317\n"], "1\n0\n900\n");
    same(&["1\n2\n900\n", "1\n2\n317\n"], "1\n2\n5\n");
}

#[test]
fn an_added_line_passes_only_if_it_names_the_error() {
    let clean = ["start\nbatch 1 sum 10\n"];
    same(&clean, "start\nWARN: attempt 1 failed\n\nbatch 1 sum 10\n");
    for line in [
        "verification FAILED",
        "batch 1 sum 10",
        "[ 0.5] id=7f3a {\"try\":2}",
    ] {
        let judged = judge(&clean, &format!("start\nWARN\nbatch 1 sum 10\n{line}\n"));
        assert_eq!(
            judged.doubts,
            [Doubt::Added("result".into(), vec![line.into()])]
        );
        let [Setting::Ignore(pattern)] = &judged.settings[..] else {
            panic!("{judged:?}")
        };
        let pattern = regex::Regex::new(pattern).unwrap();
        assert!(pattern.is_match(&line.replace(" 0.5", "12.25").replace("7f3a", "0b")));
        assert!(!pattern.is_match("start") && judged.difference.is_none());
    }
    other(&clean, "start\nWARN\n");
    other(&clean, "");
    same(
        &["\r1/3\r3/3 sum 10\n"],
        "\r1/3 WARN\n\r2/3\r3/3 \x1b[1msum\x1b[0m 10\r\n",
    );
    same(&["at 100%\n"], "at  50%\x08\x08\x08\x08100%\n");
}

#[test]
fn order_counts_unless_clean_runs_differ_in_it() {
    other(&["1\n2\n3\n"], "2\n1\n3\n");
    let clean = [
        "part 1 = 10.00\npart 2 = 20.00\n",
        "part 2 = 20.00\npart 1 = 10.00\n",
    ];
    same(&clean, "part 2 = 20.01\nWARN\npart 1 = 10.00\n");
    other(&clean, "part 1 = 20.00\npart 2 = 10.00\n");
    other(&clean, "part 1 = 10.00\n");
    let clean = ["a 1 t 5\nb 2 t 7\n", "b 2 t 1\na 1 t 9\n"];
    same(&clean, "b 2 t 3\na 1 t 3\n");
    other(&clean, "b 2 t 3\na 0 t 3\n");
}

#[test]
fn it_is_said_when_there_is_nothing_to_compare() {
    let is_blind = |clean: &[&str]| {
        expectation(clean, Source::Output, &Tolerance::default())
            .blindness()
            .is_some()
    };
    assert!(is_blind(&["", ""]));
    assert!(is_blind(&["done in 3 ms\n", "done in 5 ms\n"]));
    assert!(is_blind(&[
        "step 1/2 loss 0.51\nstep 2/2 loss 0.40\ndone\n",
        "step 1/2 loss 0.93\nstep 2/2 loss 0.72\ndone\n"
    ]));
    assert!(!is_blind(&["took 3 ms\nPASSED\n"]));
    assert!(!is_blind(&["[10:00:01] all good\n"]));
    assert!(
        !is_blind(&["77\nPASSED\n", "4242\nPASSED\n"]),
        "that is a process id"
    );
    assert!(!is_blind(&["seed 1 sum 10\n", "seed 2 sum 10\n"]));
}

#[test]
fn compute_sanitizers_lines_are_no_result() {
    let clean = ["sum 10\n========= ERROR SUMMARY: 0 errors"];
    let clean = expectation(&clean, Source::Output, &Tolerance::default());
    let judge = |printed: &str| {
        clean
            .judge(&[part(Source::Output, printed)], true, &names_error)
            .unwrap()
    };
    let handled = "========= Program hit\n========= \nsum 10\n========= ERROR SUMMARY: 1 error";
    assert_eq!(judge(handled), Judgement::default());
    assert_ne!(
        judge(&handled.replace("sum 10", "sum 11")),
        Judgement::default()
    );
}

#[test]
fn ignored_lines_are_left_out_and_a_value_gains_no_lines() {
    let ignore = vec!["^pool".parse().unwrap()];
    let ignoring = expectation(
        &["pool 1\nsum 10"],
        Source::Output,
        &Tolerance {
            ignore,
            ..Tolerance::default()
        },
    );
    assert_eq!(
        ignoring
            .judge(
                &[part(Source::Output, "pool 2\nsum 10")],
                true,
                &names_error
            )
            .unwrap(),
        Judgement::default()
    );
    let value = expectation(&["2027-01-02"], Source::Value, &Tolerance::default());
    for got in ["2027-01-03", "2027-01-02\nanother row"] {
        let judged = value.judge(&[part(Source::Value, got)], true, &names_error);
        assert!(judged.unwrap().difference.is_some());
    }
}

#[test]
fn a_binary_file_is_compared_but_for_its_stamp() {
    let file = |stamp: u8, last: u8| [&[stamp][..], &[0; 98], &[last]].concat();
    let expectation = expectation(
        &[file(1, 9), file(2, 9)],
        Source::Named,
        &Tolerance::default(),
    );
    let judge = |bytes: &[u8]| {
        expectation
            .judge(&[part(Source::Named, bytes)], true, &names_error)
            .unwrap()
    };
    assert_eq!(judge(&file(3, 9)), Judgement::default());
    let difference = judge(&file(1, 8)).difference.unwrap();
    assert_eq!(difference.got.unwrap(), "0x08 at offset 99");
    assert!(judge(&file(1, 9)[..50]).difference.is_some());
}

#[test]
fn one_number_is_found_among_many_lines_and_in_one_long_line() {
    let rows = |order: &dyn Fn(usize) -> usize, end: &str| -> String {
        (0..30_000)
            .map(|i| format!("{} {}.5{end}", order(i), order(i) * 7))
            .collect()
    };
    for end in ["\n", ", "] {
        let clean = rows(&|i| i, end);
        same(&[&clean], &clean.replace(" 70000.5", " 70000.625"));
        let found = judge(&[&clean], &clean.replace(" 70000.5", " 7.5"))
            .difference
            .unwrap();
        assert!(found.got.unwrap().contains("10000 7.5") && found.expected.unwrap().len() < 200);
    }
    let clean = [&*rows(&|i| i, "\n"), &rows(&|i| 29_999 - i, "\n")];
    let shuffled = rows(&|i| i * 7 % 30_000, "\n");
    same(&clean, &shuffled);
    other(&clean, &shuffled.replace(" 70000.5", " 7.5"));
}
