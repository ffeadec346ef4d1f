//! The crate as its callers use it: with made-up evidence, and no process.

mod causes;
mod compare;
mod in_test;
mod processes;
mod support;
mod titles;
