//! What counts as the same result.

use cufaultinj_sweep::compare::{Expectation, Judgement, Tolerance};
use cufaultinj_sweep::evidence::Source;

use crate::support::part;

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
        .judge(&[part(Source::Output, got)], true)
        .unwrap()
}

#[track_caller]
fn same(clean: &[&str], got: &str) {
    assert_eq!(judge(clean, got), Judgement::Same, "{:.80}", clean[0]);
}

#[track_caller]
fn other(clean: &[&str], got: &str) {
    assert!(
        matches!(judge(clean, got), Judgement::Other(_)),
        "{:.80} and {got:.80}",
        clean[0]
    );
}

#[test]
fn noise_is_left_out_although_clean_runs_agree_and_the_rest_of_its_line_counts() {
    let noises = [
        ("took 0 ms", "took 12 ms"),
        ("in 990us", "in 1.2 ms"),
        ("after 59 s", "after 1m 3s"),
        ("elapsed: 0.00", "elapsed: 0.25"),
        ("time=0", "time=3"),
        ("\"load_ms\": 0,", "\"load_ms\": 17,"),
        ("Kernel time (s): 0.0", "Kernel time (s): 2.5"),
        ("totalTime 0", "totalTime 9"),
        ("12.5 GB/s", "800 MB/s"),
        ("4000 samples/sec", "310 samples/sec"),
        ("[00:00<00:00, 9.1it/s]", "[00:03<00:00, 1.20s/it]"),
        ("2027-01-02T10:00:00.123Z", "2027-01-03T00:00:01.004Z"),
        ("2027-01-02 10:00:00,123", "2027-01-02 10:00:01,500"),
        ("I0102 10:00:00.000001  77", "I0103 10:00:09.000002 1234"),
        ("Sat Jan  2 10:00:00 2027", "Sun Jan  3 00:00:00 2027"),
        ("27/01/02 10:00:00", "27/01/03 10:00:01"),
        ("0x7f3a10000000", "0x7f3a10400000"),
        ("buffer at 0x302000000", "buffer at 0x302400000"),
        ("pid 100", "pid 101"),
        ("took 9ms", "took 1.2s"),
        ("Elapsed: 00:00:01", "Elapsed: 00:00:03"),
        ("CPU time used: 0.00", "CPU time used: 0.31"),
        ("Execution time was 0.00", "Execution time was 0.31"),
        (
            "Time taken for kernel 1: 0.00",
            "Time taken for kernel 1: 0.31",
        ),
        ("tokens/s: 100", "tokens/s: 31"),
        ("latency p99: 1.0", "latency p99: 9.5"),
        ("ETA 00:01", "ETA 00:09"),
        ("3 ms 4.5 GB/s", "9 ms 1.5 GB/s"),
    ];
    for (before, after) in noises {
        for form in ["{} sum 10\n", "sum 10, {}\n"] {
            let (clean, got) = (form.replace("{}", before), form.replace("{}", after));
            same(&[&clean], &got);
            other(&[&clean], &got.replace("sum 10", "sum 11"));
        }
    }
}

#[test]
fn a_table_holds_across_rows_that_are_the_same_and_ends_with_them() {
    let clean = "sum,ms\n1,5\n2,6\n7 rows\n3,7\n";
    same(&[clean], &clean.replace("2,6", "2,9"));
    other(&[clean], &clean.replace("2,6", "9,6"));
    other(&[clean], &clean.replace("3,7", "3,9"));
}

#[test]
fn lines_without_numbers_count_in_any_order() {
    let clean = ["a 1\nb 2\nall passed\n", "b 2\nall passed\na 1\n"];
    same(&clean, "all passed\nb 2\na 1\n");
    other(&clean, "a 1\nb 2\nsome failed\n");
    other(&clean, "a 1\nb 2\n");
    other(&clean, "a 1\nb 2\nall passed\nall passed\n");
    let named = ["a 1\nb 2\nsaved as xq\n", "b 2\na 1\nsaved as kw\n"];
    same(&named, "saved as zz\na 1\nb 2\n");
    other(&named, "a 1\nb 2\n");
}

#[test]
fn what_only_resembles_noise_counts() {
    let results = [
        ("checksum 0x9e3779b97f4a7c15", "checksum 0x9e3779b97f4a7c16"),
        ("crc 0x7f3a1000", "crc 0x7f3a1001"),
        ("max 9 min 2", "max 8 min 2"),
        ("n=5 s=10", "n=6 s=10"),
        ("error rate 0.10", "error rate 0.50"),
        ("beta 3", "beta 4"),
        ("loss 0.52 img/s 1234", "loss 9.52 img/s 1234"),
        ("loss: 0.52 samples/sec: 12", "loss: 9.52 samples/sec: 12"),
        ("sum 10 ms 3", "sum 0 ms 3"),
        ("took 3 ms 10 rows", "took 3 ms 9 rows"),
        ("took 3 ms: 10 rows", "took 3 ms: 9 rows"),
        ("Time series sum: 10", "Time series sum: 0"),
        (
            "Time series output\n10 20 30",
            "Time series output\n0 20 30",
        ),
        ("checksum 0x7f3779b97f4a", "checksum 0x7f3779b97f4b"),
        ("thread 0 ok\n1\n2", "thread 0 ok\n2\n1"),
        ("3:10 4:12", "3:11 4:12"),
        ("5 samples", "6 samples"),
        ("v1.2.3", "v1.2.4"),
        ("# #\n", "## \n"),
    ];
    for (clean, got) in results {
        other(&[clean], got);
    }
}

#[test]
fn a_column_of_times_is_known_by_its_heading() {
    for heading in [
        "size,seconds,sum",
        "size  time (ms)  sum",
        "| size | GB/s | sum |",
    ] {
        let gap = if heading.contains(',') {
            ","
        } else if heading.contains('|') {
            " | "
        } else {
            "  "
        };
        let table = |time: &str, sum: &str| format!("{heading}\n{}\n", ["8", time, sum].join(gap));
        same(&[&table("0.000", "10")], &table("0.250", "10"));
        other(&[&table("0.000", "10")], &table("0.000", "11"));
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
    let judged = expectation(&["1.000"], Source::Output, &loose)
        .judge(&[part(Source::Output, "1.090")], true);
    assert_eq!(judged.unwrap(), Judgement::Same);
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
fn an_added_line_is_wrong_only_if_it_is_shaped_like_the_result() {
    let clean = ["start\nbatch 1 sum 10\ntook 3 ms\n"];
    same(
        &clean,
        "start\nWARN: attempt 1 failed with 2\n\nbatch 1 sum 10\ntook 3 ms\ntook 9 ms\n",
    );
    other(&clean, "start\nbatch 1 sum 10\nbatch 1 sum 10\ntook 3 ms\n");
    other(&clean, "start\ntook 3 ms\n");
    other(&clean, "");
    same(
        &["Loading... 3 files\n"],
        "Loading... WARN retrying\n3 files\n",
    );
    other(
        &["Loading... 3 files\n"],
        "Loading... WARN retrying\n2 files\n",
    );
    same(
        &["\r1/3\r3/3 sum 10\n"],
        "\r1/3WARN\n\r2/3\r3/3 \x1b[1msum\x1b[0m 10\r\n",
    );
}

#[test]
fn order_counts_unless_clean_runs_differ_in_it() {
    other(&["1\n2\n3\n"], "2\n1\n3\n");
    let clean = [
        "part 1 = 10.00\npart 2 = 20.00\n",
        "part 2 = 20.00\npart 1 = 10.00\n",
    ];
    same(&clean, "part 2 = 20.01\nnote\npart 1 = 10.00\n");
    other(&clean, "part 1 = 20.00\npart 2 = 10.00\n");
    other(&clean, "part 1 = 10.00\n");
    let clean = ["a 1 t 5\nb 2 t 7\n", "b 2 t 1\na 1 t 9\n"];
    same(&clean, "b 2 t 3\na 1 t 3\n");
    other(&clean, "b 2 t 3\na 0 t 3\n");
    same(
        &["thread 0: 5\nthread 1: 6\n"],
        "thread 1: 6\nthread 0: 5\n",
    );
}

#[test]
fn it_is_said_when_there_is_nothing_to_compare() {
    let is_blind = |clean: &[&str]| {
        expectation(clean, Source::Output, &Tolerance::default())
            .blindness()
            .is_some()
    };
    assert!(is_blind(&["", ""]));
    assert!(is_blind(&["done in 3 ms\n"]));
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
    let judge = |printed: &str| clean.judge(&[part(Source::Output, printed)], true).unwrap();
    let handled = "========= Program hit\n========= \nsum 10\n========= ERROR SUMMARY: 1 error";
    assert_eq!(judge(handled), Judgement::Same);
    assert_ne!(judge(&handled.replace("sum 10", "sum 11")), Judgement::Same);
}

#[test]
fn ignored_lines_are_left_out_and_a_value_has_no_noise() {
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
            .judge(&[part(Source::Output, "pool 2\nsum 10")], true)
            .unwrap(),
        Judgement::Same
    );
    let value = expectation(&["2027-01-02"], Source::Value, &Tolerance::default());
    for got in ["2027-01-03", "2027-01-02\nanother row"] {
        assert!(matches!(
            value.judge(&[part(Source::Value, got)], true).unwrap(),
            Judgement::Other(_)
        ));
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
            .judge(&[part(Source::Named, bytes)], true)
            .unwrap()
    };
    assert_eq!(judge(&file(3, 9)), Judgement::Same);
    let Judgement::Other(difference) = judge(&file(1, 8)) else {
        panic!()
    };
    assert_eq!(difference.got.unwrap(), "0x08 at offset 99");
    assert!(matches!(judge(&file(1, 9)[..50]), Judgement::Other(_)));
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
        let Judgement::Other(found) = judge(&[&clean], &clean.replace(" 70000.5", " 7.5")) else {
            panic!()
        };
        assert!(found.got.unwrap().contains("10000 7.5") && found.expected.unwrap().len() < 200);
    }
    let clean = [&*rows(&|i| i, "\n"), &rows(&|i| 29_999 - i, "\n")];
    let shuffled = rows(&|i| i * 7 % 30_000, "\n");
    same(&clean, &shuffled);
    other(&clean, &shuffled.replace(" 70000.5", " 7.5"));
}
