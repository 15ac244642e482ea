//! Rebuilds the crate when a kernel changes, which `include_dir!` cannot ask for on stable Rust.

fn main() {
    println!("cargo::rerun-if-changed=kernels");
}
