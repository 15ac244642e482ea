//! NVRTC, on g++. A "cubin" is the path of a shared library.

use std::{
    env,
    ffi::{CStr, c_char},
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::PathBuf,
    process::Command,
};

use crate::variable;

const COMPILATION_FAILED: u32 = 6;

const FLAGS: [&str; 8] = [
    "-std=c++17",
    "-Og",
    "-shared",
    "-fPIC",
    "-fno-strict-aliasing",
    "-fsanitize=alignment",
    "-fsanitize-undefined-trap-on-error",
    "-w",
];

/// Has g++ call a function of `device.h` for each load and store.
const WATCH_FLAGS: [&str; 2] = ["-fsanitize=kernel-address", "-DWATCH"];

#[derive(Default)]
pub struct Program {
    /// Names and contents.
    files: Vec<(String, String)>,
    log: String,
    library: String,
}

impl Program {
    /// Libraries are kept under the hash of their sources, since g++ takes a second for each.
    fn compile(&self) -> io::Result<PathBuf> {
        if variable("NO_COMPILER").is_some() {
            return Err(io::Error::other("the compiler was made to fail"));
        }
        let cache = variable("CACHE").map_or_else(env::temp_dir, PathBuf::from);
        let flags = [&FLAGS[..], variable("WATCH").map_or(&[], |_| &WATCH_FLAGS)].concat();
        let mut hasher = DefaultHasher::new();
        (&self.files, &flags).hash(&mut hasher);
        let library = cache.join(format!("{:016x}.so", hasher.finish()));
        if !library.exists() {
            let folder = tempfile::tempdir_in(cache)?;
            self.files.iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;
            let run = Command::new("g++")
                .args(flags)
                .args(["main.cpp", "-o", "kernel.so"])
                .current_dir(&folder)
                .output()?;
            if !run.status.success() {
                return Err(io::Error::other(String::from_utf8_lossy(&run.stderr)));
            }
            fs::rename(folder.path().join("kernel.so"), &library)?;
        }
        Ok(library)
    }
}

/// Copies `text` and a NUL.
///
/// # Safety
/// `target` must have room for them.
pub unsafe fn write_text(text: &str, target: *mut u8) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { target.copy_from_nonoverlapping(format!("{text}\0").as_ptr(), text.len() + 1) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcVersion(major: &mut i32, minor: &mut i32) -> u32 {
    (*major, *minor) = (13, 0);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcCreateProgram(
    program: *mut Box<Program>,
    source: *const c_char,
    name: *const c_char,
    header_count: i32,
    headers: *const *const c_char,
    header_names: *const *const c_char,
) -> u32 {
    // SAFETY: NVRTC's contract makes these C strings, and lists of that length.
    let mut files: Vec<(String, String)> = unsafe {
        let text = |pointer| CStr::from_ptr(pointer).to_string_lossy().into_owned();
        let headers = (0..header_count as usize).map(|i| (text(*header_names.add(i)), text(*headers.add(i))));
        [(text(name), text(source))].into_iter().chain(headers).collect()
    };
    if let Some((old, new)) = variable("EDIT").unwrap_or_default().split_once("=>") {
        files.iter_mut().for_each(|(_, text)| *text = text.replace(old, new));
    }
    let kernel = files[0].0.trim_end_matches(".cu");
    let main = format!("#include \"device.h\"\n#include \"{kernel}.cu\"\nEXPORT({kernel})\n");
    files.extend([("device.h".into(), include_str!("device.h").into()), ("main.cpp".into(), main)]);
    // SAFETY: NVRTC's contract makes this a place for a handle.
    unsafe { program.write(Box::new(Program { files, ..Program::default() })) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcCompileProgram(program: &mut Program, _: i32, _: *const *const c_char) -> u32 {
    match program.compile() {
        Ok(library) => program.library = library.display().to_string(),
        Err(error) => program.log = format!("g++: {error}"),
    }
    if program.log.is_empty() { 0 } else { COMPILATION_FAILED }
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetProgramLogSize(program: &Program, size: &mut usize) -> u32 {
    *size = program.log.len() + 1;
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetProgramLog(program: &Program, log: *mut u8) -> u32 {
    // SAFETY: the caller has asked for the size.
    unsafe { write_text(&program.log, log) }
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetCUBINSize(program: &Program, size: &mut usize) -> u32 {
    *size = program.library.len() + 1;
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetCUBIN(program: &Program, binary: *mut u8) -> u32 {
    // SAFETY: the caller has asked for the size.
    unsafe { write_text(&program.library, binary) }
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcDestroyProgram(program: &mut Option<Box<Program>>) -> u32 {
    *program = None;
    0
}
