//! What a hook does to a call.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;

use cufaultinj_stack::Stack;

use crate::support::*;

const SHAPES: [&str; 6] = [
    "framed", "guarded", "branches", "calls", "forwards", "reads",
];

fn check_shapes(shared: bool) {
    let library = shapes();
    let functions = SHAPES.map(|name| get::<AddsOne>(&library, name));
    assert_eq!(hook(&SHAPES, shared).unwrap().unwrap().len(), SHAPES.len());
    let results = |value| functions.map(|function| unsafe { function(value, &0) });
    for mode in [PASS, PROCEED] {
        MODE.store(mode, SeqCst);
        assert_eq!([results(0), results(41)], [[1; 6], [42; 6]]);
        assert_eq!(SEEN.swap(0, SeqCst), 12);
    }
    MODE.store(FAIL, SeqCst);
    assert_eq!(results(1), [0, 1, 2, 3, 4, 5].map(|tag| FAILED + tag));
    LIBRARY.switch(|tag| tag == 1);
    assert_eq!(results(1), [2, FAILED + 1, 2, 2, 2, 2]);
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(!maps.contains(" rwx"), "{maps}");
}

pub fn every_shape_works_on_off_and_failed() {
    check_shapes(false);
}

pub fn every_shape_works_behind_a_pad() {
    check_shapes(true);
}

#[cfg(target_arch = "x86_64")]
pub fn a_function_may_begin_anywhere() {
    let (library, names) = (
        shapes(),
        [
            "odd_push",
            "odd_frame",
            "odd_test",
            "odd_load",
            "odd_second",
        ],
    );
    let functions = names.map(|name| get::<AddsOne>(&library, name));
    hook(&names, false).unwrap();
    let results = |value| functions.map(|function| unsafe { function(value, &0) });
    for mode in [PASS, PROCEED] {
        MODE.store(mode, SeqCst);
        assert_eq!([results(0), results(41)], [[1; 5], [42; 5]]);
    }
    MODE.store(FAIL, SeqCst);
    assert_eq!(results(1), [0, 1, 2, 3, 4].map(|tag| FAILED + tag));
}

#[cfg(target_arch = "x86_64")]
pub fn an_empty_function_is_hooked_in_its_filling() {
    let (library, names) = (shapes(), ["empty", "empty_marked"]);
    let functions = names.map(|name| get::<AddsOne>(&library, name));
    hook(&names, false).unwrap();
    let results = || functions.map(|function| unsafe { function(0, &0) });
    for mode in [PASS, PROCEED] {
        MODE.store(mode, SeqCst);
        results();
        assert_eq!(SEEN.swap(0, SeqCst), 2);
    }
    MODE.store(FAIL, SeqCst);
    assert_eq!(results(), [FAILED, FAILED + 1]);
}

pub fn what_cannot_be_hooked_is_refused_by_name_with_its_batch() {
    let library = shapes();
    let framed = get::<AddsOne>(&library, "framed");
    let before = first_bytes(framed);
    for (name, why) in [
        ("loops", "jumps back"),
        ("cramped", "too short"),
        ("watched", "breakpoint"),
    ] {
        let said = hook(&["framed", name], false).unwrap_err().to_string();
        assert!(said.starts_with(name) && said.contains(why), "{said}");
        assert_eq!(first_bytes(framed), before);
    }
    assert_eq!(hook(&["framed", "absent"], false).unwrap(), Some(vec![0]));
}

pub fn floating_point_and_stack_arguments_arrive() {
    #[rustfmt::skip]
    type Weigh = unsafe extern "C" fn(
        u64, f64, u64, f32, u64, u64, u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, u64,
    ) -> u64;
    let library = shapes();
    let function = get::<Weigh>(&library, "weigh");
    let weigh = || unsafe {
        function(
            1, 2.5, 3, 4.5, 5, 6, 7, 8, 9, 10, 11, 12, 13.5, 14.5, 15.5, 16.5, 17.5, 18.5, 19.5, 20,
        )
    };
    let bare = weigh();
    hook(&["weigh"], false).unwrap();
    for mode in [PASS, PROCEED] {
        MODE.store(mode, SeqCst);
        assert_eq!((weigh(), SEEN.swap(0, SeqCst)), (bare, 1));
    }
}

type Callback = extern "C-unwind" fn() -> u64;
type Through = unsafe extern "C-unwind" fn(Callback) -> u64;

pub fn stack_walks_and_panics_pass_through() {
    type Outer = unsafe extern "C-unwind" fn(Through, Callback) -> u64;
    static OUTER: OnceLock<(Outer, extern "C" fn(Outer) -> u64)> = OnceLock::new();
    extern "C-unwind" fn walk() -> u64 {
        let (outer, is_beneath) = *OUTER.get().unwrap();
        let names = Stack::capture()
            .frames()
            .into_iter()
            .filter_map(|it| it.function);
        let names = Vec::from_iter(names.filter(|name| name == "calls_back" || name == "outer"));
        assert_eq!(names, ["calls_back", "outer"]);
        is_beneath(outer)
    }
    extern "C-unwind" fn unwind() -> u64 {
        std::panic::resume_unwind(Box::new(42))
    }
    let library = shapes();
    let (outer, _) = *OUTER.get_or_init(|| (get(&library, "outer"), get(&library, "is_beneath")));
    let through = get(&library, "calls_back");
    hook(&["calls_back"], false).unwrap();
    for mode in [PASS, PROCEED] {
        MODE.store(mode, SeqCst);
        assert_eq!(unsafe { outer(through, walk) }, 3);
        let thrown = std::panic::catch_unwind(|| unsafe { outer(through, unwind) });
        assert_eq!(thrown.unwrap_err().downcast_ref(), Some(&42));
        assert_eq!(SEEN.swap(0, SeqCst), 2);
    }
}

#[cfg(target_arch = "x86_64")]
pub fn a_cpp_exception_passes_through() {
    compile("c++", "libthrows.so", &["throws.cpp"]);
    let (library, throws) = (shapes(), open("libthrows.so"));
    let catches = get::<extern "C" fn(Through) -> u64>(&throws, "catches");
    hook(&["calls_back"], false).unwrap();
    for mode in [PASS, PROCEED] {
        MODE.store(mode, SeqCst);
        assert_eq!(
            (catches(get(&library, "calls_back")), SEEN.swap(0, SeqCst)),
            (42, 1)
        );
    }
}

pub fn a_library_is_hooked_as_it_is_loaded_and_again() {
    cufaultinj_hook::follow_loader(|error| panic!("{error}")).unwrap();
    assert_eq!(hook(&["framed"], true).unwrap(), None);
    MODE.store(FAIL, SeqCst);
    for _ in 0..3 {
        let library = shapes();
        // What its own constructor got.
        assert_eq!(unsafe { *get::<*const u64>(&library, "at_load") }, FAILED);
        library.close().unwrap();
        assert_eq!(hook(&["framed"], true).unwrap(), None);
    }
}

pub fn one_free_page_is_room_enough() {
    const GIB: usize = 1 << 30;
    let library = shapes();
    let functions = SHAPES.map(|name| get::<AddsOne>(&library, name));
    let (around, page) = (functions[0] as usize & !0xffff, unsafe {
        libc::sysconf(libc::_SC_PAGESIZE) as usize
    });
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let edges = maps
        .lines()
        .flat_map(|line| line.split(' ').next().unwrap().split('-'));
    let edges = edges.map(|edge| usize::from_str_radix(edge, 16).unwrap());
    let edges = Vec::from_iter([0].into_iter().chain(edges).chain([usize::MAX]));
    let mut filled = Vec::new();
    for gap in edges.chunks(2) {
        let (start, end) = (gap[0].max(around - 4 * GIB), gap[1].min(around + 4 * GIB));
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED;
        if start < end {
            unsafe { libc::mmap(start as _, end - start, libc::PROT_NONE, kind, -1, 0) };
            filled.push(start..end);
        }
    }
    let said = hook(&SHAPES, true).unwrap_err().to_string();
    assert!(said.contains("no free memory"), "{said}");
    // Beyond the reach of aarch64's short jump.
    let far = [around - GIB, around + GIB].into_iter();
    let far = far
        .into_iter()
        .find(|at| filled.iter().any(|gap| gap.contains(at)));
    unsafe { libc::munmap(far.unwrap() as _, page) };
    let roomy = ["framed", "guarded", "reads", "weigh"];
    hook(&roomy, true).unwrap();
    assert_eq!([0, 1, 5].map(|at| unsafe { functions[at](1, &0) }), [2; 3]);
    assert_eq!(SEEN.load(SeqCst), 3);
}
