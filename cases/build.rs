//! Rebuilds the crate when a case changes, which `include_dir!` cannot ask for on stable Rust.

fn main() {
    println!("cargo::rerun-if-changed=built-in");
}
