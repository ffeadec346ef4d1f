//! The process's memory, as Linux lists it.

use std::fs;
use std::ops::Range;

use libc::{PROT_EXEC, PROT_READ, PROT_WRITE};

use crate::Error;

pub struct Mapping {
    pub range: Range<usize>,
    /// As `mprotect` takes it.
    pub protection: i32,
    pub is_heap: bool,
}

/// In the order of their addresses.
pub fn read() -> Result<Vec<Mapping>, Error> {
    let maps = fs::read("/proc/self/maps").map_err(Error::Blind)?;
    Ok(parse(&String::from_utf8_lossy(&maps)))
}

pub fn parse(maps: &str) -> Vec<Mapping> {
    let address = |text| usize::from_str_radix(text, 16).ok();
    let flag = |letter| match letter {
        'r' => PROT_READ,
        'w' => PROT_WRITE,
        'x' => PROT_EXEC,
        _ => 0,
    };
    let mappings = maps.lines().filter_map(|line| {
        let mut words = line.split(' ');
        let (start, end) = words.next()?.split_once('-')?;
        Some(Mapping {
            range: address(start)?..address(end)?,
            protection: words.next()?.chars().map(flag).sum(),
            is_heap: line.ends_with("[heap]"),
        })
    });
    mappings.collect()
}
