//! Which frame a finding is titled by.

use cufaultinj_stack::{Frame, Language};
use cufaultinj_sweep::Stack;

fn describe(frames: &[Frame]) -> String {
    Stack::from(frames.to_vec()).describe("1")
}

/// Frames are written `module:function`, nearest first.
fn title(frames: &[&str]) -> String {
    let frame = |text: &&str| {
        let (module, function) = text.split_once(':').unwrap();
        Frame {
            module: module.into(),
            function: Some(function.into()).filter(|name: &String| !name.is_empty()),
            ..Frame::default()
        }
    };
    describe(&Vec::from_iter(frames.iter().map(frame)))
}

#[test]
fn a_java_title_is_the_operator_and_not_its_retry_loop() {
    let frame = |function: &str| Frame {
        function: Some(function.into()),
        file: Some("A.scala".into()),
        line: Some(1),
        language: Language::Java,
        ..Frame::default()
    };
    let join = "org.apache.spark.sql.rapids.execution.HashJoinIterator.next";
    let stack = [
        "ai.rapids.cudf.Table.gather",
        "com.nvidia.spark.rapids.RmmRapidsRetryIterator$.withRestoreOnRetry",
        join,
        "com.nvidia.spark.rapids.GpuSorter.sort",
    ];
    assert_eq!(describe(&stack.map(frame)), format!("{join} (A.scala:1)"));
}

#[test]
fn a_python_title_is_the_users_line_or_else_the_next_best() {
    let python = |file: &str| Frame {
        module: file.into(),
        function: Some("f".into()),
        file: Some(file.into()),
        line: Some(1),
        language: Language::Python,
        ..Frame::default()
    };
    let mut stack = vec![
        Frame {
            module: "/conda/lib/libc10.so".into(),
            function: Some("c10::grow()".into()),
            ..Frame::default()
        },
        python("/usr/lib/python3.12/contextlib.py"),
        python("/venv/lib/python3.12/site-packages/torch/conv.py"),
        python("/venv/lib/python3.12/site-packages/project/net.py"),
        python("<string>"),
        python("/home/train.py"),
    ];
    for file in ["train.py", "net.py", "net.py", "conv.py"] {
        let title = format!("f ({file}:1)");
        assert_eq!(describe(&stack), title);
        stack.pop();
    }
    assert_eq!(describe(&stack), "c10::grow (libc10.so+0x0)");
    (stack[0].file, stack[0].line) = (Some("/home/op.cu".into()), Some(9));
    stack.push(python("/home/train.py"));
    assert_eq!(describe(&stack), "c10::grow (op.cu:9)");
    stack[0].module = "/pyenv/lib/python3.12/lib-dynload/_pickle.so".into();
    assert_eq!(describe(&stack), "f (train.py:1)");
}

#[test]
fn a_title_is_the_programs_own_nearest_frame() {
    let launch = [
        "a:inner",
        "a:cudaLaunchKernel",
        "a:__device_stub__Z3addPi(int*)",
        "a:add(int*)",
        "a:step()",
    ];
    assert_eq!(title(&launch), "step (a+0x0)");
    let vector = [
        "a:cudaMalloc",
        "a:thrust::vector<int>::resize(int)",
        "a:cudaGrow(int)",
        "a:main",
    ];
    assert_eq!(title(&vector), "cudaGrow (a+0x0)");
    let blas = [
        "libcublas.so.13:",
        "libcublas.so.13:cublasCreate_v2",
        "a:solve",
        "a:main",
    ];
    assert_eq!(title(&blas), "solve (a+0x0)");
    let torch = [
        "/site-packages/libc10.so:c10::grow()",
        "python3:_PyEval_EvalFrameDefault",
    ];
    assert_eq!(title(&torch), "c10::grow (libc10.so+0x0)");
    assert_eq!(
        title(&["a:", "libc.so.6:__libc_start_main"]),
        "a, which has no names (place 1)"
    );
}

#[test]
fn a_template_library_is_the_users_own_in_its_checkout() {
    let frame = |function: &str, file: &str| Frame {
        module: "/work/build/tests".into(),
        function: Some(function.into()),
        file: Some(file.into()),
        line: Some(7),
        ..Frame::default()
    };
    let title = |file| {
        describe(&[
            frame("rmm::device_buffer::resize()", file),
            frame("main", "/work/main.cpp"),
        ])
    };
    assert_eq!(
        title("/work/src/device_buffer.cpp"),
        "rmm::device_buffer::resize (device_buffer.cpp:7)"
    );
    assert_eq!(
        title("/work/build/_deps/rmm-src/device_buffer.cpp"),
        "main (main.cpp:7)"
    );
}

#[test]
fn only_one_table_of_the_crate_names_languages_and_frameworks() {
    let names =
        regex::Regex::new("(?i)python|java\\b|spark|torch|cupy|jax|numba|rapids|rmm|cudf").unwrap();
    let mut paths = vec![std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src")];
    while let Some(path) = paths.pop() {
        match std::fs::read_dir(&path) {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => {
                let has_names = names.is_match(&std::fs::read_to_string(&path).unwrap());
                assert_eq!(has_names, path.ends_with("known.rs"), "{path:?}");
            }
        }
    }
}
