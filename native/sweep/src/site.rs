//! Which frame of a stack to show a reader first.

use cufaultinj_core::catalogue;
use cufaultinj_stack::python::{Origin, in_package};
use cufaultinj_stack::{Frame, Language, file_name};

/// How near a frame is to the code that the reader can change. Nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    JavaProgram,
    /// Named code that is neither installed nor a framework's.
    Program,
    /// Installed Python that is no framework's, as a project is whose own tests are swept.
    Package,
    /// The Python of a framework.
    Framework,
    Library,
    Unnamed,
    /// The CUDA runtime, a language's own library or its interpreter.
    Plumbing,
}

const PLUMBING_MODULES: [&str; 13] = [
    "libc.so",
    "libc-2",
    "ld-",
    "libpthread",
    "libstdc++",
    "libgcc_s",
    "libcudart",
    "libffi",
    "_ctypes",
    "python",
    "libpython",
    "libjvm",
    "libasan",
];
const PLUMBING_NAMES: [&str; 13] = [
    "Pyx_",
    "libcudart",
    "cudart",
    "device_stub",
    "wrapper__device_stub",
    "std::",
    "gnu_cxx::",
    "thrust::",
    "cub::",
    "cuda::",
    "rmm::",
    "core::",
    "libc_start",
];
const LIBRARY_FOLDERS: [&str; 5] = [
    "/site-packages/",
    "/dist-packages/",
    "/usr/lib",
    "/usr/local/cuda",
    "/usr/include/",
];
const LIBRARY_MODULES: [&str; 8] = [
    "libcublas",
    "libcudnn",
    "libcufft",
    "libcusolver",
    "libcusparse",
    "libcurand",
    "libcufile",
    "libnccl",
];
const PYTHON_FRAMEWORKS: [&str; 14] = [
    "torch/",
    "triton/",
    "cupy/",
    "cupyx/",
    "jax/",
    "jaxlib/",
    "numba/",
    "numba_cuda/",
    "cuda/",
    "nvidia/",
    "rmm/",
    "pycuda/",
    "tensorflow/",
    "numpy/",
];
const JAVA_PLUMBING: [&str; 10] = [
    "java.",
    "jdk.",
    "sun.",
    "scala.",
    "org.junit.",
    "org.scalatest.",
    "io.cufaultinj.testing.",
    "io.cufaultinj.scalatest.",
    "io.cufaultinj.FaultInjector.",
    "io.cufaultinj.internal.",
];
const JAVA_LIBRARIES: [&str; 6] = [
    "ai.rapids.cudf.",
    "com.nvidia.spark.rapids.HostAlloc",
    "com.nvidia.spark.rapids.jni.RmmSpark",
    "org.apache.spark.",
    "com.nvidia.spark.rapids.Arm",
    "com.nvidia.spark.rapids.RmmRapidsRetryIterator",
];
/// The RAPIDS Accelerator's own code among Spark's.
const IN_SPARKS_PACKAGE: &str = "org.apache.spark.sql.rapids.";

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

pub fn is_python(frame: &Frame) -> bool {
    frame.language == Language::Python
}

/// Native code of the system, of Python's standard library, or of CUDA's own bindings.
fn is_in_plumbing(frame: &Frame) -> bool {
    let folders = ["/lib-dynload/", "/cuda/bindings/"];
    frame.language == Language::Native
        && (starts_with_any(file_name(&frame.module), &PLUMBING_MODULES)
            || folders.iter().any(|it| frame.module.contains(it))
            || frame.function.as_deref() == Some("_start"))
}

/// Whether it tells a reader nothing: plumbing, or a bare offset in one of NVIDIA's libraries.
pub fn is_noise(frame: &Frame) -> bool {
    is_in_plumbing(frame)
        || frame.function.is_none() && starts_with_any(file_name(&frame.module), &LIBRARY_MODULES)
}

pub fn owner(frame: &Frame) -> Owner {
    if is_python(frame) {
        return match (Origin::of(&frame.module), in_package(&frame.module)) {
            // It may be `python -c`, or a method that `dataclasses` has written.
            (Origin::Own, _) if frame.module == "<string>" => Owner::Package,
            (Origin::Own, _) => Owner::Program,
            (Origin::Standard, _) => Owner::Plumbing,
            (_, Some(path)) if !starts_with_any(path, &PYTHON_FRAMEWORKS) => Owner::Package,
            _ => Owner::Framework,
        };
    }
    let (name, module) = (frame.short_name(), file_name(&frame.module));
    if frame.language == Language::Java {
        return match () {
            _ if starts_with_any(&name, &JAVA_PLUMBING) => Owner::Plumbing,
            _ if name.starts_with(IN_SPARKS_PACKAGE) => Owner::JavaProgram,
            // A native method has no line.
            _ if starts_with_any(&name, &JAVA_LIBRARIES) || frame.line.is_none() => Owner::Library,
            _ => Owner::JavaProgram,
        };
    }
    let bare = name.trim_start_matches('_');
    let installed = |path: &String| LIBRARY_FOLDERS.iter().any(|folder| path.contains(folder));
    match () {
        _ if is_in_plumbing(frame) => Owner::Plumbing,
        _ if frame.function.is_none() => Owner::Unnamed,
        _ if starts_with_any(bare, &PLUMBING_NAMES) => Owner::Plumbing,
        _ if starts_with_any(module, &LIBRARY_MODULES) => Owner::Library,
        _ if installed(&frame.module) || frame.file.as_ref().is_some_and(installed) => {
            Owner::Library
        }
        _ => Owner::Program,
    }
}

/// How many frames lie inside the CUDA runtime, whose entry point is the last of them.
pub fn runtime_frames(stack: &[Frame]) -> usize {
    let is_entry = |frame: &Frame| {
        frame
            .function
            .as_ref()
            .is_some_and(|name| name.contains("cuda"))
            && !is_python(frame)
            && !catalogue::named(&frame.short_name()).is_empty()
    };
    // For `<<<>>>`, nvcc makes a stub, and calls that from a function with the kernel's name.
    let is_launcher = |pair: &[Frame]| {
        let stub = pair[0]
            .function
            .as_ref()
            .filter(|it| it.contains("__device_stub_"));
        stub.is_some_and(|stub| {
            let name = pair[1].short_name();
            let name = name.rsplit("::").next().unwrap_or_default();
            stub.contains(&format!("{}{name}", name.len()))
                || stub.contains(&format!("_stub_{name}"))
        })
    };
    let launcher = stack.windows(2).rposition(is_launcher).map(|stub| stub + 1);
    let entry = launcher.max(stack.iter().rposition(is_entry));
    entry.map_or(0, |entry| entry + 1)
}

/// The frames that have called the runtime or the driver.
pub fn callers(stack: &[Frame]) -> &[Frame] {
    &stack[runtime_frames(stack)..]
}

/// The position of the program's own nearest frame, or of the next best.
pub fn own_index(stack: &[Frame]) -> usize {
    let callers = runtime_frames(stack)..stack.len();
    let has_python = stack.iter().any(is_python);
    let rank = |frame: &Frame| match owner(frame) {
        // Conda and others put libraries anywhere, so only a line shows that it is the user's.
        Owner::Program if has_python && frame.line.is_none() => Owner::Library,
        owner => owner,
    };
    callers.min_by_key(|&at| rank(&stack[at])).unwrap_or(0)
}

/// The nearest frame that is more than plumbing, whoever owns it, and named if any is.
pub fn nearest<'a>(stack: impl Iterator<Item = &'a Frame>) -> Option<&'a Frame> {
    stack.min_by_key(|frame| owner(frame).max(Owner::Library))
}

/// "load_batch (train.c:31)".
///
/// Without names the nearest frame may be a static runtime's, so the `place` must tell them apart.
pub fn describe(stack: &[Frame], place: &str) -> String {
    match stack.get(own_index(stack)) {
        Some(frame) if frame.function.is_none() => {
            format!(
                "{}, which has no names (place {place})",
                file_name(&frame.module)
            )
        }
        Some(frame) => format!("{} ({})", frame.short_name(), file_name(&frame.location())),
        None => "an unknown place".to_owned(),
    }
}

/// Whether lines of Python that could not be read lie behind these frames.
pub fn hides_python(stack: &[Frame]) -> bool {
    let interprets = |frame: &Frame| {
        let function = frame.function.as_deref().unwrap_or_default();
        function.contains("PyEval_Eval") || file_name(&frame.module).starts_with("libpypy")
    };
    stack.iter().any(interprets) && !stack.iter().any(is_python)
}

#[cfg(test)]
mod tests {
    use super::*;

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
        describe(&Vec::from_iter(frames.iter().map(frame)), "1")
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
        assert_eq!(
            describe(&stack.map(frame), "1"),
            format!("{join} (A.scala:1)")
        );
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
            assert_eq!(describe(&stack, "1"), title);
            stack.pop();
        }
        assert_eq!(describe(&stack, "1"), "c10::grow (libc10.so+0x0)");
        (stack[0].file, stack[0].line) = (Some("/home/op.cu".into()), Some(9));
        stack.push(python("/home/train.py"));
        assert_eq!(describe(&stack, "1"), "c10::grow (op.cu:9)");
        stack[0].module = "/pyenv/lib/python3.12/lib-dynload/_pickle.so".into();
        assert_eq!(describe(&stack, "1"), "f (train.py:1)");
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
}
