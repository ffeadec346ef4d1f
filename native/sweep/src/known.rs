//! The one table of what a sweep must know about particular languages, frameworks and tools. No
//! other file of this crate names any. In each list the entries are separated by spaces.

use cufaultinj_stack::python::Origin;
pub use cufaultinj_stack::python::in_package;
use cufaultinj_stack::{Frame, Language, file_name};

/// How the names of the system's and the interpreters' own modules start.
const SYSTEM_MODULES: &str = "libc.so libc-2 ld- libpthread libstdc++ libgcc_s libcudart libffi \
    _ctypes python libpython libjvm libasan";
const SYSTEM_FOLDERS: &str = "/lib-dynload/ /cuda/bindings/";
/// How the names of functions start that only pass a call on, without leading underscores.
const PLUMBING: &str = "Pyx_ libcudart cudart device_stub wrapper__device_stub std:: gnu_cxx:: \
    core:: libc_start cgo_";
/// Libraries that are compiled into their users. They are plumbing except in their own checkout.
const TEMPLATES: &str = "thrust:: cub:: cuda:: rmm::";
/// How the names start that a compiler has made up, and that are shown in short.
pub const GENERATED_NAMES: &str = "__pyx_";
const INSTALLED: &str = "/site-packages/ /dist-packages/ /usr/lib /usr/local/cuda /usr/include/";
const BUNDLED: &str = "/_deps/ /third_party/ /thirdparty/ /usr/local/ /opt/ conda /envs/ /targets/";
const VENDOR_MODULES: &str =
    "libcublas libcudnn libcufft libcusolver libcusparse libcurand libcufile libnccl";
const PYTHON_FRAMEWORKS: &str = "torch/ triton/ cupy/ cupyx/ jax/ jaxlib/ numba/ numba_cuda/ cuda/ \
    nvidia/ rmm/ pycuda/ tensorflow/ numpy/";
const JAVA_PLUMBING: &str = "java. jdk. sun. scala. org.junit. org.scalatest. io.cufaultinj.testing. \
    io.cufaultinj.scalatest. io.cufaultinj.FaultInjector. io.cufaultinj.internal.";
const JAVA_LIBRARIES: &str = "ai.rapids.cudf. org.apache.spark. com.nvidia.spark.rapids.HostAlloc \
    com.nvidia.spark.rapids.jni.RmmSpark com.nvidia.spark.rapids.Arm \
    com.nvidia.spark.rapids.RmmRapidsRetryIterator";
/// The RAPIDS Accelerator's own code among Spark's.
const JAVA_PROGRAMS: &str = "org.apache.spark.sql.rapids.";
/// Parts of the names of functions and modules that run code of another language.
const INTERPRETERS: &str = "PyEval_Eval libpypy _cgo_ asmcgocall v8:: libnode vm_exec libruby luaD_ \
    liblua libjulia libR.so Perl_runops libcoreclr libmono";
/// Parts of the names of the functions and modules in which a thread begins.
const THREAD_STARTS: &str = "libc.so libc-2 libpthread ld- libc_start start_thread";

pub const ASSERTIONS: &str = "builtins.AssertionError _pytest.outcomes.Failed builtins.Failed \
    java.lang.AssertionError org.scalatest.exceptions.TestFailedException cufaultinj_run_wrong";
/// Subclasses count too. The usual ones are listed, since a printed exception names only its class.
pub const PROGRAMMING_ERRORS: &str = "builtins.NameError builtins.UnboundLocalError \
    builtins.AttributeError builtins.TypeError builtins.KeyError builtins.IndexError \
    java.lang.NullPointerException java.lang.ClassCastException java.lang.IndexOutOfBoundsException \
    java.lang.ArrayIndexOutOfBoundsException java.lang.StringIndexOutOfBoundsException";
/// The exceptions that end a process, with its status as their message.
pub const EXITS: &str = "builtins.SystemExit";
/// The package that a printed exception leaves out of its class's name.
pub const IMPLIED_PACKAGE: &str = "builtins.";
pub const SUCCESS_CODES: &str = "cudaSuccess CUDA_SUCCESS CUBLAS_STATUS_SUCCESS \
    CUDNN_STATUS_SUCCESS ncclSuccess NVML_SUCCESS CU_FILE_SUCCESS";
/// What CUDA and the pools say for the codes that sweeps inject by default.
pub const MESSAGES: [(i32, &str); 6] = [
    (1, "invalid argument"),
    (2, "out of memory|out_of_memory|OutOfMemory|bad_alloc"),
    (214, "uncorrectable ECC error"),
    (700, "an illegal memory access"),
    (719, "unspecified launch failure"),
    (999, "unknown error"),
];
/// The calls that make a context or load a module. A full card fails them first.
pub const START_UP_CALLS: &str = "cuDevicePrimaryCtxRetain cuModuleLoad cuModuleLoadData \
    cuModuleLoadDataEx cuModuleLoadFatBinary cuLibraryLoadData cuLibraryLoadFromFile";

/// How runtimes print an exception. Of several matches the last counts.
pub const PRINTED_EXCEPTION: [&str; 3] = [
    r#"(?m)^  File "(?<file>.*)", line (?<line>\d+).*\n(?:    .*\n)*(?<class>[\w.]+)(?::|$)"#,
    r"(?m)^(?:Exception in thread .*?|Caused by:) (?<class>(?:\w+\.)+[\w$]+)(?::.*)?\n(?:\tat (?:java|jdk)\..*\n)*\tat .*\((?<file>.*):(?<line>\d+)\)",
    r"\b(?<class>(?:[a-z]\w*\.|\w+\$)+\w*(?:Exception|Error))(?::|$)",
];
/// What they print if that exception has an explicit cause, or comes after a thread has died.
pub const PRINTED_EXCUSE: &str = r#"was the direct cause of the following exception|(?s)Exception in thread [^"\n]+:\n.*[^:\n]\n+Traceback "#;
/// What a failed check prints before it aborts.
pub const FAILED_CHECK: &str =
    r"(?<file>[\w./+-]+\.\w+):(?<line>\d+)\W.*(?<check>Assertion .* failed|Check failed[^(\n]*)";
pub const ABORT_MESSAGE: &str = r"(?m)^ *what\(\): +(?<what>.*)";
/// The lines with which a sanitizer begins an error report, or sums it up.
pub const SANITIZER_REPORT: &str = "(?m)^.*(?:(?:ERROR|WARNING): [A-Za-z]+Sanitizer: |[0-9]: runtime error: \
    |SUMMARY: ThreadSanitizer: |========= (?:Invalid __|Uninitialized __|Error: Race |Barrier error)).*";
/// compute-sanitizer notes each failed call on standard output, handled or not.
pub const SANITIZER_PREFIX: &str = "=========";

/// How near a frame is to the code that the reader can change. Nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    /// The program's Java. Native code beneath it is taken for a library's.
    Application,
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

pub fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|entry| entry == name)
}

fn starts(text: &str, list: &str) -> bool {
    list.split(' ').any(|start| text.starts_with(start))
}

fn contains(text: &str, list: &str) -> bool {
    list.split(' ').any(|part| text.contains(part))
}

fn mentions(frame: &Frame, list: &str) -> bool {
    let function = frame.function.as_deref().unwrap_or_default();
    contains(function, list) || contains(file_name(&frame.module), list)
}

pub fn interprets(frame: &Frame) -> bool {
    mentions(frame, INTERPRETERS)
}

pub fn starts_thread(frame: &Frame) -> bool {
    mentions(frame, THREAD_STARTS)
}

/// Whether the frame tells a reader nothing: it is the system's, or a bare offset in NVIDIA's code.
pub fn is_noise(frame: &Frame) -> bool {
    let module = file_name(&frame.module);
    frame.language == Language::Native
        && (starts(module, SYSTEM_MODULES)
            || contains(&frame.module, SYSTEM_FOLDERS)
            || (frame.function.as_ref())
                .map_or(starts(module, VENDOR_MODULES), |it| it == "_start"))
}

pub fn owner(frame: &Frame) -> Owner {
    let (name, module) = (frame.short_name(), &frame.module);
    let source = frame.file.as_deref().unwrap_or_default();
    let is_installed = contains(module, INSTALLED) || contains(source, INSTALLED);
    let is_elsewhere = is_installed || frame.line.is_none() || contains(source, BUNDLED);
    match frame.language {
        Language::Python => match (Origin::of(module), in_package(module)) {
            // It may be `python -c`, or a method that `dataclasses` has written.
            (Origin::Own, _) if module == "<string>" => Owner::Package,
            (Origin::Own, _) => Owner::Program,
            (Origin::Standard, _) => Owner::Plumbing,
            (_, Some(path)) if !starts(path, PYTHON_FRAMEWORKS) => Owner::Package,
            _ => Owner::Framework,
        },
        Language::Java if starts(&name, JAVA_PLUMBING) => Owner::Plumbing,
        Language::Java if starts(&name, JAVA_PROGRAMS) => Owner::Application,
        // A native method has no line.
        Language::Java if starts(&name, JAVA_LIBRARIES) || frame.line.is_none() => Owner::Library,
        Language::Java => Owner::Application,
        _ if is_noise(frame) => Owner::Plumbing,
        _ if frame.function.is_none() => Owner::Unnamed,
        _ if starts(name.trim_start_matches('_'), PLUMBING) => Owner::Plumbing,
        _ if starts(&name, TEMPLATES) && is_elsewhere => Owner::Plumbing,
        _ if is_installed || starts(file_name(module), VENDOR_MODULES) => Owner::Library,
        _ => Owner::Program,
    }
}
