//! The order in which a session tries the places of its tests.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{Hash, Hasher};

use cufaultinj_stack::{Frame, file_name};
use xxhash_rust::xxh3::Xxh3;

use crate::stack::{FRAMES_OF_A_PLACE, is_native};

/// A place that a test's ordinary run has reached.
#[derive(Clone, Copy)]
pub struct Reached {
    pub place: u64,
    /// The same from every test; see [`key`].
    pub key: u64,
    /// The same unless the stacks differ in more than the test's own function. Two caches that are
    /// filled through one helper differ in this, even if both are in a test file.
    pub first_use_key: u64,
}

impl Reached {
    pub fn new(place: u64, call: &str, stack: &[Frame], test_files: &HashSet<String>) -> Reached {
        let inner = match stack {
            [inner @ .., outermost] if is_in(outermost, test_files) => inner,
            whole => whole,
        };
        Reached {
            place,
            key: key(call, stack, test_files),
            first_use_key: key(call, inner, &HashSet::new()),
        }
    }
}

fn is_in(frame: &Frame, files: &HashSet<String>) -> bool {
    !is_native(frame) && files.contains(file_name(frame.file.as_ref().unwrap_or(&frame.module)))
}

/// Identifies a place in the code under test: its stack without the frames in test files. The result
/// is the same before and after the frames are named, and on another machine.
pub fn key(call: &str, stack: &[Frame], test_files: &HashSet<String>) -> u64 {
    let mut hash = Xxh3::new();
    call.hash(&mut hash);
    // Naming gives an address one frame for each inlined call.
    let addresses = stack.chunk_by(|a, b| (&a.module, a.offset) == (&b.module, b.offset));
    let native = addresses.map(|it| &it[0]).filter(|it| is_native(it));
    for frame in native.take(FRAMES_OF_A_PLACE) {
        let module = frame.build.as_deref().unwrap_or(file_name(&frame.module));
        (module, frame.offset).hash(&mut hash);
    }
    let is_tested = |it: &&Frame| !is_native(it) && !is_in(it, test_files);
    for frame in stack.iter().filter(is_tested) {
        (file_name(&frame.module), &frame.function, frame.line).hash(&mut hash);
    }
    hash.finish()
}

/// One turn of one test.
#[derive(Clone, Debug)]
pub struct Slice {
    pub test: usize,
    /// The places to try. None in the test's last turn, which tries all that are left.
    pub places: Option<HashSet<u64>>,
}

/// Each test comes with the seconds of its ordinary run. Within each of the three rounds the tests
/// keep their order, so that they share their fixtures as they always do.
pub fn plan(
    tests: &[(f64, &[Reached])],
    in_baseline: &HashSet<u64>,
    tried: &HashSet<u64>,
) -> VecDeque<Slice> {
    let mut quickest = HashMap::<u64, (usize, u64)>::new();
    for (test, (seconds, reached)) in tests.iter().enumerate() {
        for it in reached.iter().filter(|it| !tried.contains(&it.key)) {
            let best = quickest.entry(it.key).or_insert((test, it.place));
            if *seconds < tests[best.0].0 {
                *best = (test, it.place);
            }
        }
    }
    let mut left = Vec::from_iter(tests.iter().map(|it| Some(it.1.len())));
    let mut slices = VecDeque::new();
    for is_known in [false, true] {
        for (test, (_, reached)) in tests.iter().enumerate() {
            let is_due = |it: &&Reached| {
                quickest.get(&it.key) == Some(&(test, it.place))
                    && in_baseline.contains(&it.key) == is_known
            };
            let places = HashSet::from_iter(reached.iter().filter(is_due).map(|it| it.place));
            if !places.is_empty() {
                left[test] = left[test].map(|it| it - places.len()).filter(|it| *it > 0);
                let places = left[test].map(|_| places);
                slices.push_back(Slice { test, places });
            }
        }
    }
    let rest = (0..tests.len()).filter(|&test| left[test].is_some());
    slices.extend(rest.map(|test| Slice { test, places: None }));
    slices
}
