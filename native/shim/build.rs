//! Linker settings that the shim relies on.

fn main() {
    // The shim must know its own functions' addresses, whoever else defines the same names.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
    println!("cargo::rerun-if-changed=build.rs");
}
