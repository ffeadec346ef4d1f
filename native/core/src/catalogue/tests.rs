use super::codes::{self, Code};
use super::*;

fn names(set: &FnSet) -> Vec<&'static str> {
    set.iter().map(|id| id.info().name).collect()
}

fn cbids(set: &FnSet) -> Vec<u32> {
    set.iter().map(FnId::cbid).collect()
}

#[test]
fn ids_round_trip() {
    for id in (0..FnId::COUNT).map(FnId::from_index) {
        assert_eq!(FnId::of(id.api(), id.cbid()), Some(id));
        assert_eq!(id.info().id, id);
    }
    assert_eq!(FnId::of(Api::Runtime, 65536), None);
}

#[test]
fn sets_add_and_subtract() {
    let ids = [0, 63, 64, FnId::COUNT - 1].map(FnId::from_index);
    let mut set: FnSet = ids[..2].iter().copied().collect();
    set |= &ids[2..].iter().copied().collect();
    assert_eq!(set.iter().collect::<Vec<_>>(), ids);
    set.remove(ids[1]);
    assert!(set.len() == 3 && set.contains(ids[2]) && !set.contains(ids[1]));
    set -= &ids.into_iter().collect();
    assert!(set.is_empty());
}

#[test]
fn every_row_is_used_and_every_name_finds_its_function() {
    for (key, row) in table::keyed_rows() {
        assert!(
            functions().any(|f| std::ptr::eq(f.row, row)),
            "{}",
            key.full
        );
    }
    for f in functions() {
        assert!(named(f.name).contains(f.id), "{}", f.name);
        assert!(by_id(f.id.api(), f.id.cbid()).contains(f.id), "{}", f.name);
    }
}

#[test]
fn no_group_has_a_call_of_the_runtimes_own() {
    functions().for_each(|f| assert!(!(f.internal && f.group.is_some()), "{}", f.name));
}

#[test]
fn no_current_copy_or_memset_is_missing_from_its_group() {
    for (word, group) in [("Memcpy", Group::Copy), ("Memset", Group::Memset)] {
        let prefixes = [format!("cu{word}"), format!("cuda{word}")];
        for f in functions().filter(|f| prefixes.iter().any(|p| f.name.starts_with(p))) {
            let grouped = |id: FnId| id.info().group == Some(group) && id.info().has_bytes();
            assert!(named(f.name).iter().any(grouped), "{}", f.name);
        }
    }
}

#[test]
fn plausible_errors_are_known_and_reportable() {
    for f in functions() {
        assert_eq!(f.returns_status, !f.errors.is_empty(), "{}", f.name);
        for code in f.codes() {
            assert_eq!(codes::by_name(code.name()), Some(code), "{}", f.name);
            assert!(f.can_return(code), "{}", f.name);
        }
    }
}

fn function(name: &str) -> &'static Function {
    functions().find(|f| f.name == name).expect(name)
}

#[test]
fn rows_name_only_documented_errors() {
    let left_out = |f: &&Function| !f.row.errors.is_empty() && f.row.errors != f.errors;
    let wrong = functions().filter(left_out);
    let wrong: Vec<_> = wrong.map(|f| (f.name, &f.errors)).collect();
    assert!(wrong.is_empty(), "these have only {wrong:?}");
}

#[test]
fn a_default_error_is_one_that_the_function_documents() {
    for (name, code) in [
        ("cuStreamDestroy_v2", 400),
        ("cuGraphDestroy", 1),
        ("cuCtxDestroy_v2", 1),
        ("cuGreenCtxDestroy", 201),
        ("cudaDestroyTextureObject", 1),
        ("cuArrayDestroy", 400),
        ("cuLaunchKernel", 701),
        ("cuGraphLaunch_ptsz", 1),
        ("cudaMallocAsync", 2),
        ("cuTexObjectCreate", 1),
        ("cudaGetDeviceProperties", 101),
    ] {
        assert_eq!(function(name).default_code(), Code::Cuda(code), "{name}");
    }
    let grouped = functions().filter(|f| f.group.is_some());
    for f in grouped {
        let waits = f.group == Some(Group::Sync);
        assert_eq!(f.default_code().is_fatal(), waits, "{}", f.name);
    }
}

#[test]
fn what_was_measured_decides_which_calls_need_the_device() {
    let needs = |name| function(name).needs_device;
    let fail = [
        "cuModuleLoadData",
        "cuStreamBeginCapture_v2_ptsz",
        "cuMemcpyAtoA_v2",
    ];
    assert_eq!(fail.map(needs), [true; 3]);
    let work = [
        "cuMemCreate",
        "cudaGraphDestroy",
        "cudaGetLastError",
        "cuFileRead",
    ];
    assert_eq!(work.map(needs), [false; 4]);
}

#[test]
fn a_bare_name_covers_its_forms() {
    let forms = ["cuMemcpyHtoD", "cuMemcpyHtoD_v2", "cuMemcpyHtoD_v2_ptds"];
    assert_eq!(names(&named("cuMemcpyHtoD")), forms);
    assert_eq!(names(&named("cuMemcpyHtoD_v2_ptds")), forms[2..]);
    assert_eq!(names(&named("cudaMalloc")), ["cudaMalloc"]);
    assert!(named("cudaMaloc").is_empty() && named("").is_empty());
}

#[test]
fn names_and_ids_cover_what_replaced_them() {
    assert_eq!(cbids(&named("cudaLaunchKernel")), [211, 214, 505, 506]);
    assert_eq!(cbids(&named("cudaLaunchKernel_ptsz")), [214, 506]);
    assert_eq!(cbids(&named("__cudaLaunchKernel")), [505, 506]);
    assert_eq!(cbids(&by_id(Api::Runtime, 214)), [214, 506]);
    assert_eq!(cbids(&by_id(Api::Runtime, 482)), [482, 509]);
    assert_eq!(cbids(&by_id(Api::Driver, 17)), [17, 800]);
    assert!(by_id(Api::Driver, 0).is_empty() && by_id(Api::Driver, 9999).is_empty());
}

#[test]
fn former_names_and_cupti_spellings_resolve() {
    assert_eq!(cbids(&named("cudaGetDeviceProperties_v2")), [440]);
    assert_eq!(cbids(&named("cudaMalloc_v3020")), [20]);
}

#[test]
fn releases_with_other_parameters_have_their_own_rows() {
    let stream = |cbid| match FnId::of(Api::Runtime, cbid).unwrap().info().row.stream {
        Stream::Field(offset) => offset,
        other => panic!("{other:?}"),
    };
    assert_eq!([482, 483, 509, 510].map(stream), [64, 64, 56, 56]);
}

#[test]
fn a_librarys_name_covers_its_later_forms() {
    let forms = ["cublasSgemm_v2", "cublasSgemm_v2_64"];
    assert_eq!(names(&named("cublasSgemm")), forms);
    assert_eq!(names(&named("cublasSgemm_v2_64")), forms[1..]);
    assert_eq!(named("nvmlDeviceGetComputeRunningProcesses").len(), 3);
    assert_eq!(names(&named("nvmlInit")), ["nvmlInit", "nvmlInit_v2"]);
}

#[test]
fn each_table_is_whole() {
    for library in Library::all() {
        let (table, own) = (library.table(), |f: &&Function| f.library == Some(library));
        // The pools' functions are found by a search, and come after the driver's start.
        let has_doors = table.doors().next().is_some();
        assert_eq!(has_doors, library != Library::POOLS, "{library:?}");
        for getter in [
            table.stream_of,
            table.rank_of,
            table.ranks_of,
            table.layout_of,
        ] {
            assert_eq!(getter.is_empty(), named(getter).is_empty(), "{getter}");
        }
        for f in functions().filter(own) {
            assert!(f.name.starts_with(table.prefix), "{}", f.name);
            let can_be_read = f.row.extras.is_none_or(|it| match it.shape {
                Some(extras::Shape::Layout(_)) => it.output.is_some(),
                Some(_) => it.output.is_some() && it.element.is_some(),
                None => it.output.is_none(),
            });
            assert!(can_be_read, "{}", f.name);
        }
    }
}

#[test]
fn codes_go_by_any_name_and_never_mean_success() {
    assert_eq!(
        codes::by_name("CUDA_ERROR_OUT_OF_MEMORY"),
        Some(Code::Cuda(2))
    );
    assert_eq!(Code::Cuda(2).name(), "cudaErrorMemoryAllocation");
    assert_eq!(codes::by_name("ENOSPC"), Some(Code::Errno(28)));
    assert_eq!(codes::by_number(None, 5), Some(Code::Cuda(5)));
    assert_eq!(
        codes::by_number(Some(Library::CUFILE), 5030).map(Code::name),
        Some("CU_FILE_INTERNAL_ERROR")
    );
    assert_eq!(codes::by_number(None, 0), None);
    assert!(codes::names().all(|name| codes::by_name(name).is_some_and(|c| c.number() != 0)));
}
