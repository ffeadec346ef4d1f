//! Finds and loads CUPTI.

use std::env;
use std::ffi::{c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cufaultinj_core::Error;
use parking_lot::Mutex;
use serde::Serialize;

use crate::driver::{self, fetch};
use crate::loader::{Shared, functions, library_at, this_library};

const PATH: &str = "CUFAULTINJ_CUPTI_PATH";
/// The file name under which the jar extracts the library.
const JARS_COPY: &str = "libcufaultinj-from-jar.so";

pub const RUNTIME_DOMAIN: u32 = 2;

/// The start of `CUpti_CallbackData`, with its enums as integers.
#[repr(C)]
pub struct CallbackData {
    site: u32,
    function_name: *const c_char,
    pub params: *const c_void,
    pub result: *mut i32,
    pub symbol_name: *const c_char,
}

impl CallbackData {
    pub fn is_entry(&self) -> bool {
        self.site == 0
    }
}

pub type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const CallbackData);

functions! {
    Cupti {
        cuptiGetVersion(*mut u32);
        cuptiSubscribe(*mut usize, Callback, *mut c_void);
        cuptiUnsubscribe(usize);
        cuptiEnableCallback(u32, usize, u32, u32);
    }
}

static CUPTI: OnceLock<Cupti> = OnceLock::new();

/// Where Spark has put the files of `--files`.
pub static SHIPPED_FILES: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Where Python finds its packages. A framework that is imported later needs the CUPTI among them.
pub static PACKAGES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The CUPTI in use, for `status`.
#[derive(Serialize)]
pub struct InUse {
    pub path: String,
    version: Option<u32>,
}

pub fn in_use() -> Option<InUse> {
    let cupti = CUPTI.get()?;
    Some(InUse {
        path: library_at(cupti.cuptiSubscribe as *const c_void)?
            .1
            .display()
            .to_string(),
        // SAFETY: `fetch` passes a valid pointer.
        version: fetch(|version| unsafe { (cupti.cuptiGetVersion)(version) }).ok(),
    })
}

pub(super) fn cupti() -> Result<&'static Cupti, Error> {
    if let Some(cupti) = CUPTI.get() {
        return Ok(cupti);
    }
    // A CUPTI needs a driver of its own major version or later.
    let major = driver::load()?
        .version()
        .map_or(13, |version| version / 1000)
        .max(12);
    let sonames: Vec<_> = (12..=major)
        .rev()
        .map(|major| format!("libcupti.so.{major}"))
        .collect();
    let found = find(&sonames)
        .and_then(|library| Cupti::load(&library))
        .map_err(|cause| {
            Error::State(format!(
                "CUPTI is missing ({cause}); it comes with the CUDA toolkit or with `pip install \
             nvidia-cuda-cupti{}`: name its {} in {PATH}, or put it beside libcufaultinj.so (on \
             Spark, ship it with --files)",
                if major == 12 { "-cu12" } else { "" },
                sonames[0],
            ))
        })?;
    Ok(CUPTI.get_or_init(|| found))
}

fn find(sonames: &[String]) -> Result<Shared, String> {
    if let Some(mapped) = sonames.iter().find(|it| Shared::loaded(it).is_some()) {
        return Shared::open(mapped);
    }
    let inside = |folder: &Path| {
        sonames
            .iter()
            .map(|name| folder.join(name))
            .find(|f| f.exists())
    };
    if let Some(named) = env::var_os(PATH)
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
    {
        let file = inside(&named).unwrap_or_else(|| Path::new(".").join(named));
        return Shared::open(file).map_err(|cause| format!("{PATH}: {cause}"));
    }
    let files = shipped().chain(folders().filter_map(|folder| inside(&folder)));
    let mut attempts = files
        .chain(sonames.iter().map(PathBuf::from))
        .map(Shared::open);
    let first = attempts.next().expect("there is at least one soname");
    first.or_else(|cause| attempts.find_map(Result::ok).ok_or(cause))
}

/// Spark follows links, so the toolkit's `libcupti.so.13` arrives as `libcupti.so.2025.3.1`.
fn shipped() -> impl Iterator<Item = PathBuf> {
    let folder = SHIPPED_FILES.lock().clone();
    let files = folder.and_then(|folder| folder.read_dir().ok());
    let files = files.into_iter().flatten().flatten();
    files
        .filter(|file| file.file_name().as_bytes().starts_with(b"libcupti.so"))
        .map(|file| file.path())
}

/// Beside the library (for a wheel, among the packages installed with it), then the toolkit.
fn folders() -> impl Iterator<Item = PathBuf> {
    let library = this_library().1;
    // The jar deletes the temporary folder of its copy, so any user could make it again.
    let beside = library.parent().filter(|_| !library.ends_with(JARS_COPY));
    let escaped = |folder: &Path| glob::Pattern::escape(&folder.to_string_lossy());
    let mut packages = Vec::from_iter(PACKAGES.lock().iter().map(|folder| escaped(folder)));
    let package = beside.filter(|it| it.join("__init__.py").exists());
    packages.extend(package.and_then(Path::parent).map(escaped));
    let wheels = (packages.into_iter()).flat_map(|it| glob::glob(&(it + "/nvidia/*/lib")));
    let named = ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(env::var_os)
        .map(PathBuf::from);
    let toolkits = named.chain(["/usr/local/cuda".into()]);
    let toolkits =
        toolkits.flat_map(|root| ["lib64", "extras/CUPTI/lib64", "lib"].map(|lib| root.join(lib)));
    beside
        .map(Path::to_owned)
        .into_iter()
        .chain(wheels.flatten().flatten())
        .chain(toolkits)
}
