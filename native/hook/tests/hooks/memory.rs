//! How code is written.

use std::sync::atomic::Ordering::SeqCst;

use crate::support::*;

fn protection_at(address: usize) -> String {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let of_line = |line: &str| {
        let mut words = line.split([' ', '-']);
        let mut edge = || usize::from_str_radix(words.next()?, 16).ok();
        (edge()?..edge()?)
            .contains(&address)
            .then(|| line.split(' ').nth(1).map(String::from))?
    };
    maps.lines().find_map(of_line).unwrap()
}

pub fn a_page_keeps_its_protection() {
    let library = shapes();
    MODE.store(FAIL, SeqCst);
    for (name, write, shown) in [("framed", 0, "r-xp"), ("guarded", libc::PROT_WRITE, "rwxp")] {
        let function = get::<AddsOne>(&library, name);
        let page = function as usize & !(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize - 1);
        let protection = libc::PROT_READ | libc::PROT_EXEC | write;
        assert_eq!(unsafe { libc::mprotect(page as _, 1, protection) }, 0);
        hook(&["framed", "guarded"][..=usize::from(write != 0)], false).unwrap();
        assert!(unsafe { function(1, &0) } >= FAILED);
        assert_eq!(protection_at(function as usize), shown);
    }
}

pub fn other_cores_are_told_with_membarrier() {
    const SYNC_CORE: i32 = libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE;
    let membarrier = |command: i32| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) };
    if membarrier(libc::MEMBARRIER_CMD_QUERY).max(0) & i64::from(SYNC_CORE) == 0 {
        return println!("SKIPPED: hooks with membarrier (needs Linux 4.16)");
    }
    // Linux refuses it until the process has registered for it.
    assert_eq!(membarrier(SYNC_CORE), -1);
    let _library = shapes();
    hook(&["framed"], false).unwrap();
    assert_eq!(membarrier(SYNC_CORE), 0);
}
