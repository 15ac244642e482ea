//! Compiles kernels with NVRTC.

use std::{
    ffi::{CString, c_char, c_void},
    ptr::null_mut,
    sync::LazyLock,
};

use ipfb_engine::EngineError;

use super::{
    Device, Result,
    library::{Release, Wanted, library},
};
use crate::{Kernel, cache::Entry, program::SOURCES};

type Handle = *mut c_void;
type Texts = *const *const c_char;

library!(Nvrtc {
    nvrtcVersion(*mut i32, *mut i32),
    nvrtcCreateProgram(*mut Handle, *const c_char, *const c_char, i32, Texts, Texts),
    nvrtcCompileProgram(Handle, i32, Texts),
    nvrtcGetProgramLogSize(Handle, *mut usize),
    nvrtcGetProgramLog(Handle, *mut u8),
    nvrtcGetCUBINSize(Handle, *mut usize),
    nvrtcGetCUBIN(Handle, *mut u8),
    nvrtcDestroyProgram(*mut Handle),
});

static NVRTC: LazyLock<std::result::Result<(Nvrtc, Release), String>> = LazyLock::new(|| {
    let wanted = Wanted { name: "NVRTC", file: "libnvrtc.so", package: "nvidia-cuda-nvrtc", lag: 0 };
    wanted.load(Nvrtc::load, |nvrtc| {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the pointers are to live integers.
        unsafe { (nvrtc.nvrtcVersion)(&raw mut major, &raw mut minor) };
        [major, minor]
    })
});

fn nvrtc() -> Result<&'static (Nvrtc, Release)> {
    NVRTC.as_ref().map_err(|reason| EngineError::Unavailable(reason.clone()))
}

/// Checks that an NVRTC which suits the driver can be loaded.
pub fn check_compiler() -> Result<()> {
    nvrtc().map(drop)
}

fn options(architecture: u32) -> Vec<String> {
    let target = format!("--gpu-architecture=sm_{architecture}");
    vec![target, "--std=c++17".into(), "--device-as-default-execution-space".into()]
}

impl Device {
    /// A kernel's machine code for this device, from the cache if it has been compiled before.
    pub fn compile(&self, kernel: &Kernel) -> Result<Vec<u8>> {
        let options = options(self.limits.architecture);
        let build = format!("{} {} {options:?} {:?}", kernel.name, kernel.sizes, nvrtc()?.1);
        let sources = SOURCES.files().map(|file| file.contents());
        let entry = Entry::new("kernels", sources.chain([build.as_bytes()]));
        if let Some(binary) = entry.read() {
            return Ok(binary);
        }
        let (binary, _) = run_compiler(kernel, &options)?;
        // A cache that cannot be written costs only time.
        drop(entry.write(&binary));
        Ok(binary)
    }
}

/// Compiles a kernel for a compute capability such as 90, and fails on any warning, register spill or use of
/// local memory. It needs no GPU.
pub fn compile_strictly(kernel: &Kernel, architecture: u32) -> Result<()> {
    let strict =
        ["--warn-on-spills", "--warn-on-local-memory-usage"].map(|flag| format!("--ptxas-options={flag}"));
    match run_compiler(kernel, &[options(architecture), strict.into()].concat())? {
        (_, log) if log.trim().is_empty() => Ok(()),
        (_, log) => Err(EngineError::Failed(format!("{} compiles with warnings:\n{log}", kernel.name))),
    }
}

fn check(status: u32) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(EngineError::Failed(format!("NVRTC failed with status {status}"))) }
}

struct Compilation(&'static Nvrtc, Handle);

impl Compilation {
    /// The log or the binary, from the pair of functions that give its size and its bytes.
    fn product(
        &self,
        size_of: unsafe extern "C" fn(Handle, *mut usize) -> u32,
        copy: unsafe extern "C" fn(Handle, *mut u8) -> u32,
    ) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is alive.
        check(unsafe { size_of(self.1, &raw mut size) })?;
        let mut bytes = vec![0; size];
        // SAFETY: the buffer has the size that NVRTC asked for.
        check(unsafe { copy(self.1, bytes.as_mut_ptr()) }).map(|()| bytes)
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        // SAFETY: the program is ours.
        unsafe { (self.0.nvrtcDestroyProgram)(&raw mut self.1) };
    }
}

/// The binary and the compiler's log.
fn run_compiler(kernel: &Kernel, options: &[String]) -> Result<(Vec<u8>, String)> {
    let (nvrtc, _) = nvrtc()?;
    let text = |bytes: &[u8]| CString::new(bytes).expect("the sources hold no NUL");
    let pointers = |texts: &[CString]| texts.iter().map(|text| text.as_ptr()).collect::<Vec<_>>();
    let file_name = format!("{}.cu", kernel.name);
    let source = text(SOURCES.get_file(&file_name).expect("each kernel has a file").contents());
    let headers = SOURCES.files().filter(|file| file.path().extension().is_some_and(|end| end == "cuh"));
    let (names, contents): (Vec<_>, Vec<_>) = headers
        .map(|file| (text(file.path().as_os_str().as_encoded_bytes()), text(file.contents())))
        .chain([(text(b"sizes.cuh"), text(kernel.sizes.as_bytes()))])
        .unzip();

    let mut handle = null_mut();
    // SAFETY: every pointer is to a C string that outlives the call, and both lists have the length given.
    check(unsafe {
        (nvrtc.nvrtcCreateProgram)(
            &raw mut handle,
            source.as_ptr(),
            text(file_name.as_bytes()).as_ptr(),
            names.len() as i32,
            pointers(&contents).as_ptr(),
            pointers(&names).as_ptr(),
        )
    })?;
    let program = Compilation(nvrtc, handle);

    let flags: Vec<CString> = options.iter().map(|option| text(option.as_bytes())).collect();
    // SAFETY: the program is alive, and the list has the length given.
    let status =
        unsafe { (nvrtc.nvrtcCompileProgram)(handle, flags.len() as i32, pointers(&flags).as_ptr()) };
    let log = program.product(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)?;
    let log = String::from_utf8_lossy(&log).replace('\0', "");
    if status != 0 {
        return Err(EngineError::Failed(format!(
            "NVRTC cannot compile {file_name} with {}:\n{log}",
            options[0]
        )));
    }
    Ok((program.product(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)?, log))
}
