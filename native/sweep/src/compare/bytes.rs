//! Compares a binary file, but for the few bytes that vary between clean runs.

use std::collections::BTreeSet;
use std::io::{self, BufRead};

use super::{Difference, Likeness};
use crate::content::Content;

/// Around a byte that varies, as a clock's lowest does, this many on each side may vary too.
const AROUND: u64 = 7;
const MAX_VARYING: usize = 1024;

pub(super) struct Bytes {
    reference: Content,
    pub varying: BTreeSet<u64>,
    pub hopeless: bool,
}

impl Bytes {
    pub fn new(reference: Content) -> Bytes {
        Bytes {
            reference,
            varying: BTreeSet::new(),
            hopeless: false,
        }
    }

    /// Shows `visit` each offset at which the two differ, with both bytes, while it returns true.
    fn differences(
        &self,
        other: &Content,
        mut visit: impl FnMut(u64, u8, u8) -> bool,
    ) -> io::Result<()> {
        let (mut ours, mut theirs, mut offset) = (self.reference.open()?, other.open()?, 0);
        loop {
            let (a, b) = (ours.fill_buf()?, theirs.fill_buf()?);
            let length = a.len().min(b.len());
            let mut differing = (0..length).filter(|&at| a[at] != b[at]);
            let goes_on = a[..length] == b[..length]
                || differing.all(|at| visit(offset + at as u64, a[at], b[at]));
            if length == 0 || !goes_on {
                return Ok(());
            }
            ours.consume(length);
            theirs.consume(length);
            offset += length as u64;
        }
    }

    pub fn learn(&mut self, other: &Content) -> io::Result<()> {
        if other.hash == self.reference.hash {
            return Ok(());
        }
        let mut varying = self.varying.clone();
        self.differences(other, |offset, _, _| {
            varying.extend(offset.saturating_sub(AROUND)..=offset + AROUND);
            varying.len() <= MAX_VARYING
        })?;
        self.hopeless |= other.bytes != self.reference.bytes
            || other.is_cut()
            || varying.len() > MAX_VARYING.min(other.bytes as usize / 2);
        self.varying = varying;
        Ok(())
    }

    pub fn compare(&self, got: &Content) -> io::Result<Likeness> {
        let differs = |expected, got| {
            Likeness::Other(Difference {
                expected: Some(expected),
                got: Some(got),
                ..Difference::default()
            })
        };
        let size = |content: &Content| format!("{} bytes", content.bytes);
        let mut likeness = match () {
            _ if self.hopeless => {
                return Ok(Likeness::Unknown(
                    "differs between runs without faults".into(),
                ));
            }
            _ if got.hash == self.reference.hash => return Ok(Likeness::Same),
            _ if got.bytes != self.reference.bytes => {
                return Ok(differs(size(&self.reference), size(got)));
            }
            _ if got.is_cut() => differs(size(got), "as many, but others".into()),
            _ => Likeness::Same,
        };
        self.differences(got, |offset, a, b| {
            let varies = self.varying.contains(&offset);
            if !varies {
                let show = |byte: u8| format!("{byte:#04x} at offset {offset}");
                likeness = differs(show(a), show(b));
            }
            varies
        })?;
        Ok(likeness)
    }
}
