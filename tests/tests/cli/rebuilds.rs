//! What a baseline, `--resume` and JUnit's names make of a program that has changed.

use cufaultinj_tests::{Outcome, Scenario, product, root, standin_only};

use crate::{report, runs, text_of};

/// `LOAD` and `SAVE` are the bodies of two functions; `BAD` and `GOOD` allocate.
const PROGRAM: &str = "#include <cuda_runtime.h>
#include <stdlib.h>
#define BAD p = 0; cudaMalloc((void **)&p, 16); *p = 1;
#define GOOD if (cudaMalloc((void **)&p, 16)) exit(1);
int *p;
#include \"more.h\"
void load(void) { LOAD }
void save(void) { SAVE }
int main(void) { load(); save(); }
";

/// Runs a shell script in which `build LOAD SAVE [FLAGS]` makes `./p`, and `sweep` sweeps.
fn shell(script: &str) -> Outcome {
    let functions = r#"top=$1; touch more.h
        build() { l=$1 s=$2; shift 2; cc -w -o p p.c "-DLOAD=$l" "-DSAVE=$s" "$@" -I"$top/tests/standin/include" \
            -L"$top/build/standin/lib" -lcudart -l:libcuda.so.1 -ldl -lpthread || exit 99; }
        sweep() { "$0" sweep --calls @alloc --json sweep.json "$@"; }"#;
    let shell = Scenario::of("sh").args(["-c", &format!("{functions}\n{script}")]);
    shell
        .arg(product("cufaultinj"))
        .arg(root())
        .file("p.c", PROGRAM)
        .run()
}

/// Whether each finding of the second build is known from the first.
fn known(first: &str, second: &str) -> Vec<bool> {
    let script = format!(
        "{first}; sweep -- ./p; mv sweep.json known.json; {second}; sweep --baseline known.json -- ./p"
    );
    let report = report(&shell(&script));
    let findings = runs(&report)
        .iter()
        .filter(|run| run["verdict"] == "crashed");
    findings.map(|run| run["known"] == true).collect()
}

const EDIT: &str = "echo 'int more(int x) { return x * x; }' > more.h; sed -i '1s/^/\\n/' p.c";

#[test]
fn a_finding_stays_known_while_it_is_surely_the_same() {
    standin_only!();
    assert_eq!(
        known("build BAD GOOD -g", &format!("{EDIT}; build BAD BAD -g")),
        [true, false]
    );
    assert_eq!(known("build BAD GOOD -s", "build BAD GOOD -s"), [true]);
}

#[test]
fn a_mended_finding_does_not_excuse_a_new_one() {
    standin_only!();
    assert_eq!(known("build BAD GOOD -s", "build GOOD BAD -s"), [false]);
    assert_eq!(known("build BAD GOOD -g", "build GOOD BAD -g"), [false]);
}

#[test]
fn junit_names_survive_a_rebuild() {
    standin_only!();
    let build = "build 'BAD GOOD' GOOD -g";
    let outcome = shell(&format!(
        "{build}; sweep --junit a.xml -- ./p; {EDIT}; {build}; sweep --junit b.xml -- ./p"
    ));
    for file in ["a.xml", "b.xml"] {
        let text = text_of(&outcome, file);
        let xml = roxmltree::Document::parse(&text).unwrap();
        let cases = xml
            .descendants()
            .filter(|node| node.has_tag_name("testcase"));
        let names: Vec<_> = cases.filter_map(|case| case.attribute("name")).collect();
        assert_eq!(
            names,
            [
                "cuMemAlloc_v2 in load",
                "cuMemAlloc_v2 in load #2",
                "cuMemAlloc_v2 in save"
            ]
        );
    }
}

#[test]
fn resume_notices_a_changed_library_or_script() {
    standin_only!();
    // The library is loaded after CUDA has started, and makes no call itself.
    let start = r#"lib() { echo "int v = $1; int f(void) { return v; }" | cc -shared -fPIC -o late.so -x c -; }
        lib 1; echo '#include <dlfcn.h>' > more.h; echo ./p > run; echo 'x = 1' > helper.py
        build GOOD 'dlopen("./late.so", RTLD_NOW);'; sweep -- sh run"#;
    for (change, status) in [
        ("true", 0),
        ("lib 2", 78),
        ("echo true >> run", 78),
        ("echo 'x = 2' > helper.py", 78),
    ] {
        shell(&format!("{start}; {change}; sweep --resume -- sh run")).expect_status(status);
    }
}

#[test]
fn crashes_in_a_stripped_build_are_not_taken_for_one() {
    standin_only!();
    let outcome = shell("build BAD BAD -s; sweep -- ./p");
    assert!(
        outcome.stdout.contains("FAILED: 2 findings in 2 runs"),
        "{outcome:#?}"
    );
}
