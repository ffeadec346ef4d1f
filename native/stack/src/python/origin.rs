//! Whose a Python frame is, by the name of its file.

use crate::file_name;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// The user's.
    Own,
    /// An installed package's, or code that one has written.
    Installed,
    /// The standard library's or pytest's. It only passes a call on, so it is no part of a place.
    Standard,
}

const INSTALLED: [&str; 2] = ["site-packages/", "dist-packages/"];
const GENERATED: [&str; 4] = [
    "<eval_with_key>",
    "/torchinductor_",
    "/__autograph_generated_",
    "<decorator-gen-",
];

/// What runs a test, a script, a cell or a worker: how a file's name ends, and a function's.
const HARNESS: [(&str, &str); 12] = [
    ("/_pytest/python.py", ""),
    ("/_pytest/fixtures.py", ""),
    ("/_pytest/runner.py", ""),
    ("/_pytest/unittest.py", ""),
    ("/pluggy/_callers.py", ""),
    ("/unittest/case.py", "_callTestMethod"),
    ("/unittest/case.py", "_callSetUp"),
    ("/unittest/case.py", "_callTearDown"),
    ("/runpy.py", "_run_code"),
    ("<frozen runpy>", "_run_code"),
    ("/multiprocessing/process.py", "_bootstrap"),
    ("/IPython/core/interactiveshell.py", "run_code"),
];

impl Origin {
    pub fn of(file: &str) -> Origin {
        // `lib/python3.12/`, or `lib/python312.zip/`.
        let in_library = ["/lib/python3", "/lib64/python3"].iter().any(|folder| {
            let version = file.split_once(folder).map(|(_, rest)| rest);
            version.is_some_and(|it| it.trim_start_matches('.').starts_with(char::is_numeric))
        });
        // What pip writes for an entry point, such as `bin/torchrun`.
        let is_launcher =
            || (file.rsplit_once("/bin/")).is_some_and(|(_, script)| !script.contains(['/', '.']));
        match () {
            _ if file.starts_with("<frozen ") || file.contains("/_pytest/") => Origin::Standard,
            _ if in_package(file).is_some() => Origin::Installed,
            _ if in_library => Origin::Standard,
            _ if GENERATED.iter().any(|mark| file.contains(mark)) || is_launcher() => {
                Origin::Installed
            }
            _ => Origin::Own,
        }
    }
}

/// `torch/nn/init.py`, for a file that is installed.
pub fn in_package(file: &str) -> Option<&str> {
    (INSTALLED.iter()).find_map(|folder| Some(file.rsplit_once(folder)?.1))
}

/// Whether this frame and all beyond it differ between a sweep, a test and a plain run.
pub(super) fn is_harness(file: &str, function: &str) -> bool {
    // A checkout, or any other folder, may have the name too.
    let is_ours = |at: &Path| at.ends_with("cufaultinj") && at.join("__init__.py").exists();
    (HARNESS.iter()).any(|(path, name)| file.ends_with(path) && function.ends_with(name))
        || file.starts_with("<cufaultinj")
        || Path::new(file).ancestors().skip(1).any(is_ours)
}

/// What is the same of a file's name wherever the program lies, and in every run.
pub(super) fn lasting_name(file: &str) -> &str {
    let name = file_name(file);
    // `tempfile` puts eight random characters after a prefix.
    let stem = name.split('.').next().unwrap_or(name);
    let is_temporary = stem.len() == "tmp".len() + 8 && stem.starts_with("tmp");
    match name {
        _ if is_temporary || GENERATED.iter().any(|mark| file.contains(mark)) => "",
        "__init__.py" => file_name(file.strip_suffix("/__init__.py").unwrap_or(name)),
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn origins() {
        use Origin::*;
        for (file, origin) in [
            ("train.py", Own),
            ("/home/a/python3/bin/train.py", Own),
            ("/src/lib/python3/train.py", Own),
            ("<string>", Own),
            ("/tmp/ipykernel_7/3456789012.py", Own),
            ("/v/lib/python3.12/site-packages/torch/x.py", Installed),
            ("/usr/lib/python3/dist-packages/numpy/x.py", Installed),
            ("/v/bin/torchrun", Installed),
            ("<eval_with_key>.12", Installed),
            ("/tmp/torchinductor_a/ab/cabc.py", Installed),
            ("/usr/lib/python3.12/threading.py", Standard),
            ("/usr/lib64/python3.11/asyncio/events.py", Standard),
            ("<frozen importlib._bootstrap>", Standard),
            ("/v/site-packages/_pytest/python_api.py", Standard),
        ] {
            assert_eq!(Origin::of(file), origin, "{file}");
        }
    }

    #[test]
    fn a_name_lasts_without_its_folder_and_what_is_made_up() {
        for (file, name) in [
            ("/tmp/pytest-3/train.py", "train.py"),
            ("/src/models/__init__.py", "models"),
            ("/tmp/tmpk3_x9a2b.py", ""),
            ("<eval_with_key>.12", ""),
        ] {
            assert_eq!(lasting_name(file), name);
        }
    }
}
