use std::{
    ffi::{CString, c_char},
    sync::LazyLock,
};

use cudarc::nvrtc::{result, sys};
use ipfb_engine::EngineError;

use super::{Result, missing_library};
use crate::{Kernel, program::SOURCES};

/// Checks that NVRTC can be loaded.
pub fn check_compiler() -> Result<()> {
    // SAFETY: this only loads NVIDIA's library, whose initialisers are sound.
    static PRESENT: LazyLock<bool> = LazyLock::new(|| unsafe { sys::is_culib_present() });
    if *PRESENT { Ok(()) } else { Err(missing_library("NVRTC (libnvrtc)", "nvidia-cuda-nvrtc")) }
}

/// Compiles a kernel to machine code for a compute capability such as 90.
pub fn compile(kernel: &Kernel, architecture: u32) -> Result<Vec<u8>> {
    run_compiler(kernel, architecture, &[]).map(|(binary, _)| binary)
}

/// Compiles a kernel and fails on any warning, register spill or use of local memory. It needs no GPU.
pub fn compile_strictly(kernel: &Kernel, architecture: u32) -> Result<()> {
    let strict =
        ["--warn-on-spills", "--warn-on-local-memory-usage"].map(|flag| format!("--ptxas-options={flag}"));
    match run_compiler(kernel, architecture, &strict)? {
        (_, log) if log.trim().is_empty() => Ok(()),
        (_, log) => Err(EngineError::Failed(format!("{} compiles with warnings:\n{log}", kernel.name))),
    }
}

struct Compilation(sys::nvrtcProgram);

impl Drop for Compilation {
    fn drop(&mut self) {
        // SAFETY: the program is ours.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}

/// The binary and the compiler's log.
fn run_compiler(kernel: &Kernel, architecture: u32, extra_options: &[String]) -> Result<(Vec<u8>, String)> {
    check_compiler()?;
    let text = |bytes: &[u8]| CString::new(bytes).expect("the sources hold no NUL");
    let file_name = format!("{}.cu", kernel.name);
    let source = text(SOURCES.get_file(&file_name).expect("each kernel has a file").contents());
    let headers = SOURCES.files().filter(|file| file.path().extension().is_some_and(|end| end == "cuh"));
    let (names, contents): (Vec<_>, Vec<_>) = headers
        .map(|file| (text(file.path().as_os_str().as_encoded_bytes()), text(file.contents())))
        .chain([(text(b"sizes.cuh"), text(kernel.sizes.as_bytes()))])
        .unzip();
    let pointers = |texts: &[CString]| texts.iter().map(|text| text.as_ptr()).collect::<Vec<*const c_char>>();
    let failed = |error: result::NvrtcError| EngineError::Failed(format!("NVRTC failed: {:?}", error.0));

    let mut handle = std::ptr::null_mut();
    // SAFETY: every pointer is to a C string that outlives the call, and both lists have the length given.
    unsafe {
        sys::nvrtcCreateProgram(
            &raw mut handle,
            source.as_ptr(),
            text(file_name.as_bytes()).as_ptr(),
            names.len() as i32,
            pointers(&contents).as_ptr(),
            pointers(&names).as_ptr(),
        )
    }
    .result()
    .map_err(failed)?;
    let program = Compilation(handle);

    let mut options = vec![format!("--gpu-architecture=sm_{architecture}")];
    options.extend(["--std=c++17", "--device-as-default-execution-space"].map(String::from));
    options.extend_from_slice(extra_options);
    // SAFETY: the program is alive.
    let (compiled, log) =
        unsafe { (result::compile_program(program.0, &options), result::get_program_log(program.0)) };
    let log = String::from_utf8_lossy(bytemuck::cast_slice(&log.map_err(failed)?)).replace('\0', "");
    if compiled.is_err() {
        return Err(EngineError::Failed(format!(
            "NVRTC cannot compile {file_name} for sm_{architecture}:\n{log}"
        )));
    }

    let mut size = 0;
    // SAFETY: the program has been compiled.
    unsafe { sys::nvrtcGetCUBINSize(program.0, &raw mut size) }.result().map_err(failed)?;
    let mut binary = vec![0u8; size];
    // SAFETY: the buffer has the size that NVRTC asked for.
    unsafe { sys::nvrtcGetCUBIN(program.0, binary.as_mut_ptr().cast()) }.result().map_err(failed)?;
    Ok((binary, log))
}
