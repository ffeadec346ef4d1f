//! Joins CUDA's generated names with its hand-written rows, and adds the libraries' tables.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::extras::{Extras, count};
use super::names::{Spelling, spellings};
use super::row::{Size, Stream};
use super::{FnId, Function, Group, Library, Row, driver_rows, errors, library, runtime_rows};

pub(super) static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    // A row serves every release of its function that has no row of its own.
    let mut rows = HashMap::new();
    for (key, row) in keyed_rows() {
        rows.insert((key.plain, key.release()), row);
        rows.entry((key.plain, "")).or_insert(row);
    }
    let unused = |index| function(FnId::from_index(index), Spelling::new(""), &Row::EMPTY);
    let mut table: Vec<Function> = (0..FnId::COUNT - library::FUNCTIONS).map(unused).collect();
    for (id, spelling, _) in spellings() {
        let own = rows.get(&(spelling.plain, spelling.release()));
        let row = own.or_else(|| rows.get(&(spelling.plain, "")));
        table[id.index()] = function(id, spelling, row.unwrap_or(&&Row::EMPTY));
    }
    for library in Library::all() {
        // Most of a library's functions have the same facts.
        let mut rows = HashMap::new();
        for &(id, name, facts) in &library.table().calls {
            let read = || &*Box::leak(Box::new(read_row(library, facts)));
            let row = *rows.entry(facts).or_insert_with(read);
            table.push(Function {
                id,
                name,
                library: Some(library),
                group: row.group,
                returns_status: !row.errors.is_empty(),
                internal: false,
                needs_device: false,
                per_thread: false,
                errors: row.errors.to_vec(),
                row,
            });
        }
    }
    table
});

pub(super) fn keyed_rows() -> impl Iterator<Item = (Spelling, &'static Row)> {
    let rows = [driver_rows::ROWS, runtime_rows::ROWS];
    let keyed = |row: &'static Row| (Spelling::new(row.key.trim_end_matches("_params")), row);
    rows.into_iter().flatten().map(keyed)
}

fn function(id: FnId, spelling: Spelling, row: &'static Row) -> Function {
    let returns_status = returns_status(spelling.stem);
    Function {
        id,
        name: spelling.name,
        library: None,
        group: row.group,
        returns_status,
        internal: is_internal(spelling.stem),
        needs_device: (FAILS_WHEN_DEAD.get(spelling.stem).copied()).unwrap_or(row.group.is_some()),
        per_thread: spelling.plain.len() != spelling.name.len(),
        errors: match returns_status {
            true => errors::plausible(spelling.stem, row),
            false => Vec::new(),
        },
        row,
    }
}

/// Whether each function that was measured fails in a dead context. A line has its name, and its
/// status in a live context and in a dead one, and the last error that it leaves there.
static FAILS_WHEN_DEAD: LazyLock<HashMap<&str, bool>> = LazyLock::new(|| {
    let measured = include_str!("data/dead_context.txt").lines();
    let read = |line: &'static str| {
        let mut words = line.split(' ');
        Some((words.next()?, words.nth(1)? != "0"))
    };
    measured.skip(1).filter_map(read).collect()
});

fn returns_status(stem: &str) -> bool {
    match stem {
        "" | "cudaGetErrorString" | "cudaGetErrorName" | "cudaCreateChannelDesc" => false,
        "__cudaLaunchKernel" | "__cudaPopCallConfiguration" | "__cudaGetKernel" => true,
        // The compiler's other hooks return nothing, a handle or a flag.
        _ => !stem.starts_with("__"),
    }
}

fn is_internal(stem: &str) -> bool {
    match stem {
        "__cudaLaunchKernel" => false,
        // Start-up.
        "cuInit"
        | "cuDriverGetVersion"
        | "cuDriverGetGpuCodeIsaVersion"
        | "cuDeviceGet"
        | "cuDeviceGetCount"
        | "cuDeviceGetName"
        | "cuDeviceGetUuid"
        | "cuDeviceGetAttribute"
        | "cuDeviceTotalMem"
        | "cuModuleGetLoadingMode" => true,
        // The current context.
        "cuCtxGetCurrent"
        | "cuCtxSetCurrent"
        | "cuCtxPushCurrent"
        | "cuCtxPopCurrent"
        | "cuCtxGetDevice"
        | "cuDevicePrimaryCtxRetain"
        | "cuDevicePrimaryCtxRelease"
        | "cuDevicePrimaryCtxGetState" => true,
        // Registration and look-up.
        "cuLibraryLoadData"
        | "cuLibraryUnload"
        | "cuLibraryGetKernel"
        | "cuLibraryGetModule"
        | "cuLibraryGetGlobal"
        | "cuLibraryGetManaged"
        | "cuKernelGetFunction"
        | "cuKernelGetName"
        | "cuModuleGetFunction"
        | "cuModuleGetGlobal"
        | "cuGetProcAddress"
        | "cuGetExportTable"
        | "cuGetErrorName"
        | "cuGetErrorString"
        | "cudaGetExportTable"
        | "cudaGetDriverEntryPoint"
        | "cudaGetDriverEntryPointByVersion" => true,
        _ => stem.starts_with("__"),
    }
}

/// A library's row, from the facts in its table.
fn read_row(library: Library, facts: &str) -> Row {
    let (mut row, mut extras) = (Row::EMPTY, None::<Box<Extras>>);
    for fact in facts.split_terminator(' ') {
        let (key, value) = fact.split_once('=').unwrap_or((fact, ""));
        let items = value.split(',');
        match key {
            "door" => {}
            "grouped" => row.group = Some(Group::Of(library)),
            "errors" => {
                let codes = items.map(|code| code.parse().expect("a table has a code here"));
                row.errors = Vec::from_iter(codes).leak();
            }
            "stream" => row.stream = Stream::Field(count(value).at),
            "handle" => row.stream = Stream::OfHandle(count(value).at),
            "size" if value.is_empty() => row.size = Size::File,
            "size" => row.size = Size::Elements(count(value)),
            "words" => row.words = Some(value.parse().expect("a table has a count here")),
            "path" => row.path = true,
            "transfer" => row.linear = true,
            _ => extras.get_or_insert_default().add(key, value),
        }
    }
    row.extras = extras.map(|extras| &*Box::leak(extras));
    if matches!(row.size, Size::None) && row.extras.is_some_and(|it| it.output.is_some()) {
        row.size = Size::Output;
    }
    row
}
