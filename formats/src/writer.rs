use std::path::PathBuf;

use ipfb_signal::SampleFormat;

use crate::{Container, FormatError, OutputFile, Shape, error::At, npy};

/// Writes a recording. One that is open-ended gets its length when it is finished, unless it goes into a pipe.
pub struct Writer {
    file: OutputFile,
    container: Container,
    shape: Shape,
    header_bytes: usize,
    sample_bytes: u64,
}

impl Writer {
    /// Writes the header. A DADA header gets its size and layout keys from `shape`.
    pub fn start(file: OutputFile, container: Container, shape: Shape) -> Result<Self, FormatError> {
        if shape.times == Shape::OPEN_ENDED && file.is_stream() && matches!(container, Container::Npy(_)) {
            return Err("a .npy header needs a length, which a pipe has not got: write DADA, or a file")
                .at(file.path());
        }
        let mut writer = Self { file, container, shape, header_bytes: 0, sample_bytes: 0 };
        let header = writer.header()?;
        writer.header_bytes = header.len();
        writer.file.write(&header)?;
        Ok(writer)
    }

    fn header(&self) -> Result<Vec<u8>, FormatError> {
        let dimensions = match &self.container {
            Container::Dada(header) => {
                return header.clone().encode(self.shape, self.header_bytes).at(self.file.path());
            }
            // The stand-in for an open end is small, so that the product of the dimensions is too.
            Container::Npy(dimensions) => {
                [&[self.shape.times % Shape::OPEN_ENDED], &dimensions[1..]].concat()
            }
        };
        let type_name = match (self.shape.format, self.shape.is_real) {
            (SampleFormat::F32, false) => "<c8",
            (SampleFormat::F64, false) => "<c16",
            (SampleFormat::F32, true) => "<f4",
            (SampleFormat::F64, true) => "<f8",
            _ => {
                return Err(".npy has no complex integers: write a .dada file, or floats")
                    .at(self.file.path());
            }
        };
        Ok(npy::header(type_name, &dimensions))
    }

    /// Appends samples in the format given at the start.
    pub fn write(&mut self, samples: &[u8]) -> Result<(), FormatError> {
        self.sample_bytes += samples.len() as u64;
        if !self.shape.is_real {
            return self.file.write(samples);
        }
        let size = self.shape.format.bytes();
        self.file.write(
            &samples.chunks_exact(size).flat_map(|sample| &sample[..size / 2]).copied().collect::<Vec<u8>>(),
        )
    }

    /// Leaves all the samples to other processes, and says where they go. A stream cannot be shared.
    pub fn hand_over(&mut self) -> Option<(PathBuf, u64)> {
        let path = self.file.unfinished_path()?.to_owned();
        self.sample_bytes = self.shape.times * self.shape.row_bytes() as u64;
        Some((path, self.header_bytes as u64))
    }

    /// Gives the complete file its name, and says how many times it holds.
    pub fn finish(mut self) -> Result<u64, FormatError> {
        let times = self.sample_bytes / self.shape.row_bytes() as u64;
        if std::mem::replace(&mut self.shape.times, times) != times {
            let header = self.header()?;
            assert_eq!(header.len(), self.header_bytes, "the first header left room for the length");
            self.file.rewrite_start(&header)?;
        }
        self.file.commit().map(|()| times)
    }
}
