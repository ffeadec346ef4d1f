//! Batches. Each entry is a match, and its fault shows in its event.

use std::collections::BTreeMap;
use std::ffi::{c_uint, c_void};
use std::slice;
use std::sync::Mutex;

use cufaultinj_core::Shot;
use cufaultinj_core::catalogue::codes::Code;
use cufaultinj_core::engine::lock;

use super::call::{File, Request};
use super::fault::{self, Action, Destination, Run};
use super::setup::Status;

/// `CUfileIOParams_t`, with its enums as integers.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Entry {
    mode: u32,
    buffer: u64,
    offset: i64,
    skip: i64,
    length: u64,
    file: usize,
    opcode: u32,
    cookie: usize,
}

/// `CUfileIOEvents_t`, likewise.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Event {
    cookie: usize,
    status: u32,
    result: isize,
}

const _: () = assert!(size_of::<Entry>() == size_of::<cudarc::cufile::sys::CUfileIOParams_t>());
const _: () = assert!(size_of::<Event>() == size_of::<cudarc::cufile::sys::CUfileIOEvents_t>());

const WRITE: u32 = 1;
const COMPLETE: u32 = 0x10;
const FAILED: u32 = 0x40;

/// An entry whose fault follows it. libcufile has this box's address as the entry's cookie.
struct Followed {
    entry: Entry,
    request: Request,
    shot: Shot,
}

/// What is left to do for a batch that has had a fault.
#[derive(Default)]
struct Batch {
    /// The events of entries that were kept from libcufile.
    withheld: Vec<Event>,
    followed: BTreeMap<usize, Box<Followed>>,
    /// The latest list that stood in for the program's, in case libcufile still looks at it.
    submitted: Vec<Entry>,
}

static BATCHES: Mutex<BTreeMap<usize, Batch>> = Mutex::new(BTreeMap::new());

/// Holds the table of batches, for a `fork`.
pub fn freeze() -> impl Sized {
    lock(&BATCHES)
}

impl Entry {
    fn request(&self, tag: usize) -> Request {
        Request::new(tag, File::Handle(self.file), Some(self.length))
    }

    fn failed(&self, code: Code) -> Event {
        Event {
            cookie: self.cookie,
            status: FAILED,
            result: -(code.number() as isize),
        }
    }
}

pub unsafe extern "C-unwind" fn submit(
    real: unsafe extern "C-unwind" fn(usize, c_uint, *const Entry, c_uint) -> Status,
    tag: usize,
    batch: usize,
    count: c_uint,
    entries: *const Entry,
    flags: c_uint,
) -> Status {
    let all = if entries.is_null() {
        &[]
    } else {
        // SAFETY: it is the program's list.
        unsafe { slice::from_raw_parts(entries, count as usize) }
    };
    let mut hit = None;
    for (index, entry) in all.iter().enumerate() {
        let read_from = (entry.opcode != WRITE).then_some(entry.offset);
        let action = fault::begin(&entry.request(tag), read_from, hit.is_none());
        hit = hit.or(action.map(|action| (index, action)));
    }
    let Some((index, action)) = hit else {
        // SAFETY: it is the program's call.
        return unsafe { real(batch, count, entries, flags) };
    };

    let (mut list, entry) = (all.to_vec(), all[index]);
    let (mut withheld, mut token) = (None, 0);
    match action {
        Action::Proceed => {}
        Action::Fail(Code::Of(_, code)) => return Status::error(code),
        Action::Fail(errno) => withheld = Some(entry.failed(errno)),
        Action::Shorten(0) => {
            withheld = Some(Event {
                cookie: entry.cookie,
                status: COMPLETE,
                result: 0,
            })
        }
        Action::Shorten(bytes) => list[index].length = bytes,
        Action::Follow(shot) => {
            let followed = Box::new(Followed {
                entry,
                request: entry.request(tag),
                shot,
            });
            token = (&raw const *followed).addr();
            list[index].cookie = token;
            lock(&BATCHES)
                .entry(batch)
                .or_default()
                .followed
                .insert(token, followed);
        }
    }
    if withheld.is_some() {
        list.remove(index);
    }
    let status = match list.len() {
        0 => Status::OK,
        // SAFETY: it is the program's call, with a list that outlives it.
        count => unsafe { real(batch, count as c_uint, list.as_ptr(), flags) },
    };
    let mut batches = lock(&BATCHES);
    let state = batches.entry(batch).or_default();
    if status.is_ok() {
        state.withheld.extend(withheld);
        state.submitted = list;
    } else {
        state.followed.remove(&token);
    }
    status
}

pub unsafe extern "C-unwind" fn poll(
    real: unsafe extern "C-unwind" fn(
        usize,
        c_uint,
        *mut c_uint,
        *mut Event,
        *mut c_void,
    ) -> Status,
    _: usize,
    batch: usize,
    least: c_uint,
    count: *mut c_uint,
    events: *mut Event,
    timeout: *mut c_void,
) -> Status {
    // SAFETY: it is the program's call, and `events` has room for `*count`.
    unsafe {
        if count.is_null() || events.is_null() {
            return real(batch, least, count, events, timeout);
        }
        let own: Vec<_> = lock(&BATCHES)
            .get_mut(&batch)
            .map_or_else(Vec::new, |state| {
                let taken = state.withheld.len().min(*count as usize);
                state.withheld.drain(..taken).collect()
            });
        events.copy_from_nonoverlapping(own.as_ptr(), own.len());
        let given = own.len() as c_uint;
        let (rest, mut more) = (events.add(own.len()), *count - given);
        if given > 0 && (least <= given || more == 0) {
            *count = given;
            return Status::OK;
        }
        let status = real(batch, least - given, &mut more, rest, timeout);
        if status.is_ok() {
            slice::from_raw_parts_mut(rest, more as usize)
                .iter_mut()
                .for_each(|event| follow(batch, event));
        } else if given > 0 {
            // Our events must not be lost. The program meets libcufile's error when it asks again.
            *count = given;
            return Status::OK;
        }
        *count = given + more;
        status
    }
}

/// Gives a followed entry's event its cookie back, and the entry its fault.
unsafe fn follow(batch: usize, event: &mut Event) {
    const UNDER_WAY: u32 = 0x01 | 0x02;
    let mut batches = lock(&BATCHES);
    let Some(state) = batches.get_mut(&batch) else {
        return;
    };
    let token = event.cookie;
    let Some(followed) = state.followed.remove(&token) else {
        return;
    };
    event.cookie = followed.entry.cookie;
    if event.status & UNDER_WAY != 0 {
        state.followed.insert(token, followed);
        return;
    }
    drop(batches);
    let Followed {
        entry,
        request,
        shot,
    } = *followed;
    let runs = [Run {
        address: entry.buffer.wrapping_add_signed(entry.skip),
        length: entry.length,
    }];
    let destination = Destination::of(entry.opcode == WRITE, &runs, entry.offset);
    let moved = if event.status == COMPLETE {
        event.result
    } else {
        -1
    };
    // SAFETY: the entry has just been carried out.
    if let Some(code) = unsafe { fault::finish(&request, shot, destination, moved) } {
        *event = entry.failed(code);
    }
}

pub unsafe extern "C-unwind" fn destroy(
    real: unsafe extern "C-unwind" fn(usize),
    _: usize,
    batch: usize,
) {
    // Taken out first, since libcufile may give the handle to another thread at once.
    let _state = lock(&BATCHES).remove(&batch);
    // SAFETY: it is the program's call.
    unsafe { real(batch) };
}
