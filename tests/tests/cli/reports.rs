//! The reports, with a program that prints markup and control characters as it crashes.

use std::path::Path;

use cufaultinj_tests::{Outcome, Scenario, Value, json};

use crate::{cli, on_steps, text_of, tool};

const MARKUP: &str = "<script>document.title='pwned'</script> ]]> &";

/// Uses the page as a reader would, and leaves what it sees in the body.
const READER: &str = r#"<script>
const shown = () => [...document.querySelectorAll(".run")]
  .filter((run) => run.checkVisibility()).map((run) => run.dataset.verdict);
const lefts = [...document.querySelectorAll(".lane a")]
  .sort((a, b) => a.getBoundingClientRect().left - b.getBoundingClientRect().left);
const seen = {
  title: document.title,
  atFirst: shown(),
  along: lefts.map((mark) => mark.parentElement.classList[1]),
  output: document.querySelector(".run.crashed .output").textContent,
  fits: document.documentElement.scrollWidth <= innerWidth,
};
document.querySelector("input[value=wrong]").click();
seen.unticked = shown();
const box = document.querySelector("input[type=search]");
box.value = "LAST WORDS";
box.dispatchEvent(new Event("input", { bubbles: true }));
seen.searched = shown();
lefts[0].click();
seen.clicked = [...document.querySelectorAll(".run[open]:not([hidden])")].map((run) => run.id);
document.body.textContent = JSON.stringify(seen).replace(/[<>&]/g, (c) => "\\u00" + c.charCodeAt(0).toString(16));
</script>"#;

fn sweep(option: &str) -> Outcome {
    let sweep = on_steps(
        &["sweep", "--code=700", option],
        "retries crashes reports ignores",
    );
    sweep.arg(MARKUP).run().expect_status(1)
}

/// The page must leave JSON in its body.
fn read_in_browser(chromium: &Path, page: String) -> Value {
    let browser = Scenario::of(chromium).file("page.html", page);
    let folder = browser.folder().display().to_string();
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom \
        --disable-background-networking --disable-component-update";
    // SAFETY: this only reads the user's id.
    let as_root = unsafe { libc::geteuid() } == 0;
    let browser = (browser
        .args(flags.split(' '))
        .args(as_root.then_some("--no-sandbox")))
    .arg(format!("--user-data-dir={folder}/profile"))
    .arg(format!("file://{folder}/page.html"));
    let dom = browser.run().expect_success().stdout;
    let body = dom.split("<body>").nth(1).and_then(|b| b.split('<').next());
    serde_json::from_str(body.unwrap()).unwrap_or_else(|_| panic!("{dom}"))
}

#[test]
fn junit_is_well_formed_and_keeps_output_as_text() {
    let outcome = sweep("--junit=sweep.xml");
    assert!(outcome.stdout.contains(MARKUP) && !outcome.stdout.contains(['\x1b', '\x01']));
    let text = text_of(&outcome, "sweep.xml");
    let xml = roxmltree::Document::parse(&text).unwrap();
    let named = |name| {
        xml.descendants()
            .filter(move |node| node.has_tag_name(name))
    };
    let suite = named("testsuite").next().unwrap();
    assert_eq!(
        (suite.attribute("tests"), suite.attribute("failures")),
        (Some("4"), Some("2"))
    );
    assert_eq!(named("testcase").count(), 4);
    let failures: Vec<_> = named("failure").collect();
    assert_eq!(failures[1].attribute("type"), Some("wrong"));
    assert!(failures[0].text().unwrap().contains(MARKUP));
}

#[test]
fn the_page_works_in_a_browser() {
    let Some(chromium) = tool("chromium") else {
        return;
    };
    let page = text_of(&sweep("--html=sweep.html"), "sweep.html");
    let seen = read_in_browser(&chromium, page + READER);
    assert_eq!(seen["title"], "cufaultinj sweep: 2 findings in 4 runs");
    assert!(seen["output"].as_str().unwrap().contains(MARKUP));
    assert_eq!(
        seen["atFirst"],
        json!(["wrong", "crashed", "reported", "recovered"])
    );
    assert_eq!(
        seen["along"],
        json!(["recovered", "crashed", "reported", "wrong"])
    );
    assert_eq!(
        seen["unticked"],
        json!(["crashed", "reported", "recovered"])
    );
    assert_eq!(seen["searched"], json!(["crashed"]));
    assert_eq!(seen["clicked"], json!(["run-2", "run-1"]));
    assert_eq!(seen["fits"], true);
}

#[test]
fn the_page_of_a_large_suite_opens_with_its_causes_and_files_and_stays_small() {
    const READER: &str = r##"<script>
    const texts = (selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent);
    document.body.textContent = JSON.stringify({
      headings: texts("h2"),
      causes: texts("#causes a"),
      targets: [...document.querySelectorAll("#causes a")].filter((a) => document.querySelector(a.hash)).length,
      firstFile: texts("#files tr:nth-child(2) :is(code, td + td)"),
      runs: texts(".run").length,
    });
    </script>"##;
    let frame = |n: usize| {
        let (file, function) = (format!("/src/part{}.py", n % 50), format!("step{}", n % 50));
        json!({"module": file, "file": file, "function": function, "line": n, "offset": 0, "language": "python"})
    };
    let run = |n: usize| {
        let verdict = if n % 50 < 2 { "wrong" } else { "reported" };
        json!({
            "test": format!("test_it.py::test_{}", n / 10), "verdict": verdict, "reason": "",
            "call": "cuMemAlloc_v2", "place": format!("{n:016x}"), "nth": 1, "calls": 1,
            "fault": "error", "frames": [n % 1000], "seconds": 0.1,
        })
    };
    let test = |n| json!({"name": format!("test_it.py::test_{n}"), "outcome": "passed"});
    let report = json!({
        "version": 3, "tool": "", "command": "pytest", "directory": "/src", "fingerprint": "",
        "complete": true, "comparison": "assertions", "places": 100_000, "calls": 100_000,
        "planned": 100_000, "timeoutSeconds": 10, "seconds": 1,
        "runs": Vec::from_iter((0..100_000).map(run)),
        "frames": Vec::from_iter((0..1000).map(frame)),
        "tests": Vec::from_iter((0..10_000).map(test)),
    });
    let merge = cli(&["merge", "--html=all.html", "shard.json"]);
    let merged = merge.file("shard.json", report.to_string()).run();
    let page = text_of(&merged.expect_status(1), "all.html");
    assert!(page.len() < 2_000_000);
    let Some(chromium) = tool("chromium") else {
        return;
    };
    let cause = |n| format!("wrong after a failure in step{n} (part{n}.py)");
    let expected = json!({
        "headings": ["Findings by cause", "Places tried, by source file", "Runs, worst first"],
        "causes": [cause(0), cause(1)],
        "targets": 2,
        "firstFile": ["part0.py", "2000", "2000", "2000"],
        "runs": 1000,
    });
    assert_eq!(read_in_browser(&chromium, page + READER), expected);
}
