//! Puts in a batch of hooks, all or none.
//!
//! 1. Each function gets a gate: in one store, its first instruction becomes a jump to itself.
//! 2. Every thread is shown to be clear of the bytes behind the gates, or is moved out of them.
//! 3. Those bytes are written, and then one store opens each gate.

use crate::call::{Handler, Hook};
use crate::code::Writable;
use crate::room::{NO_ROOM, Rooms};
use crate::threads::{self, Move};
use crate::{Error, Function, arch};

/// A function in memory.
pub struct Target {
    pub function: Function,
    pub handler: Handler,
    pub address: usize,
    pub size: usize,
    pub on: bool,
}

/// How one function is to change.
pub struct Patch {
    pub at: usize,
    pub bytes: Vec<u8>,
    pub stub: Vec<u8>,
    /// Where in the stub the function's own instructions begin.
    pub original: usize,
    /// The instructions behind the first that `bytes` overwrite, and their copies.
    pub moves: Vec<Move>,
}

/// `in_use` is whether another thread may be inside any of them.
///
/// # Safety
/// Each target must be a function with the C calling convention, and stay loaded meanwhile.
pub unsafe fn install(
    targets: &[Target],
    rooms: &mut Rooms,
    in_use: bool,
) -> Result<Vec<&'static Hook>, Error> {
    if targets.is_empty() {
        return Ok(Vec::new());
    }
    let (mut hooks, mut patches) = (Vec::new(), Vec::<(usize, Patch)>::new());
    for (index, target) in targets.iter().enumerate() {
        let unfit = |why: &str| Error::Unfit {
            function: target.function.name.into(),
            why: why.into(),
        };
        if let Some(twin) = (targets[..index].iter()).find(|it| it.address == target.address) {
            return Err(unfit(&format!("it is also {}", twin.function.name)));
        }
        let room = rooms.near(target.address)?.ok_or_else(|| unfit(NO_ROOM))?;
        let mut hook = Box::new(Hook::new(
            target.handler,
            target.function.tag,
            target.address,
        ));
        // SAFETY: by the caller's word, this is a function of that size.
        let plan =
            |padded| unsafe { arch::plan(target, room.start, &raw const *hook as _, padded) };
        let padded = target.function.shared.then(|| plan(true).ok()).flatten();
        let patch = padded.map_or_else(|| plan(false), Ok).map_err(unfit)?;
        assert!(patch.stub.len() <= arch::STUB);
        hook.original = patch.original;
        hook.switch(target.on);
        hooks.push(hook);
        let stub = room.start;
        room.start += patch.stub.len().next_multiple_of(16);
        patches.push((stub, patch));
    }
    // SAFETY: the patches were planned for this code, and the stubs' room is unused.
    unsafe { apply(&patches, in_use) }?;
    Ok(hooks.into_iter().map(|hook| &*Box::leak(hook)).collect())
}

unsafe fn apply(patches: &[(usize, Patch)], in_use: bool) -> Result<(), Error> {
    const HEAD: usize = size_of::<arch::Head>();
    let code = Writable::open(patches.iter().flat_map(|(stub, patch)| {
        [
            *stub..stub + patch.stub.len(),
            patch.at..patch.at + patch.bytes.len(),
        ]
    }))?;
    let moves = patches.iter().flat_map(|(_, patch)| &patch.moves);
    let moves = Vec::from_iter(moves.copied().filter(|_| in_use));
    // SAFETY: the steps at the top of this file.
    unsafe {
        let mut heads = Vec::with_capacity(patches.len());
        for (stub, patch) in patches {
            code.write(*stub, &patch.stub);
            heads.push((patch.at, *(patch.at as *const arch::Head)));
            code.swap(patch.at, arch::GATE);
        }
        code.publish();
        let cleared = threads::clear(moves);
        if cleared.is_ok() {
            for ((_, patch), (at, head)) in patches.iter().zip(&mut heads) {
                head.copy_from_slice(&patch.bytes[..HEAD]);
                code.write(*at + HEAD, &patch.bytes[HEAD..]);
            }
            code.publish();
        }
        for (at, head) in heads {
            code.swap(at, head);
        }
        code.publish();
        cleared
    }
}
