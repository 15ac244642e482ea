//! Loads the release of a toolkit library that the driver can run.

use libloading::Library;

use super::device::DRIVER_VERSION;

/// The major releases of CUDA that the kernels compile with, newest first.
const TOOLKITS: [i32; 2] = [13, 12];

/// A library's own major and minor version.
pub type Release = [i32; 2];

/// Declares a struct of a library's functions, each of which gives 0 for success.
macro_rules! library {
    ($name:ident { $($function:ident($($parameter:ty),*),)* }) => {
        #[allow(non_snake_case, reason = "the names are NVIDIA's")]
        struct $name {
            $($function: unsafe extern "C" fn($($parameter),*) -> u32,)*
            _library: libloading::Library,
        }

        impl $name {
            fn load(library: libloading::Library) -> Option<Self> {
                // SAFETY: the types are those of NVIDIA's header, and the library lives as long as they do.
                unsafe { Some(Self { $($function: *library.get(stringify!($function)).ok()?,)* _library: library }) }
            }
        }
    };
}
pub(super) use library;

/// One of the toolkit's libraries.
pub struct Wanted {
    pub name: &'static str,
    pub file: &'static str,
    /// On PyPI, for the newest toolkit.
    pub package: &'static str,
    /// How far its own major version lags behind the toolkit's.
    pub lag: i32,
}

impl Wanted {
    /// The newest release that is no newer than the driver, whose code would not load, or how to get one.
    pub fn load<T>(
        &self,
        functions: fn(Library) -> Option<T>,
        release_of: fn(&T) -> Release,
    ) -> Result<(T, Release), String> {
        let Self { name, file, package, lag } = *self;
        let newest = DRIVER_VERSION.map_or(TOOLKITS[0], |version| version / 1000);
        let files = TOOLKITS.map(|toolkit| format!("{file}.{}", toolkit - lag));
        let mut cause = format!("{name} ({file}) was not found");
        for file in files.iter().map(String::as_str).chain([file]) {
            // SAFETY: this only loads NVIDIA's library, whose initialisers are sound.
            let Some(library) = unsafe { Library::new(file) }.ok().and_then(functions) else { continue };
            let release = release_of(&library);
            let toolkit = release[0] + lag;
            if (TOOLKITS[1]..=newest).contains(&toolkit) {
                return Ok((library, release));
            }
            cause = format!("{name} is from CUDA {toolkit}, and the driver is for CUDA {newest}");
        }
        let toolkit = newest.min(TOOLKITS[0]);
        let suffix = if toolkit == TOOLKITS[0] { String::new() } else { format!("-cu{toolkit}") };
        Err(format!(
            "{cause}: install the CUDA {toolkit} toolkit, or run `pip install {package}{suffix}`, and add the \
             folder that holds it to LD_LIBRARY_PATH"
        ))
    }
}
