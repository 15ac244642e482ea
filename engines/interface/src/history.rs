use crate::{EngineError, Layout, Pages};

/// The last 2V input spectra, for an engine that reads each block's raw input whole.
pub struct History {
    spectrum_bytes: usize,
    kept: Pages<u8>,
}

/// All the spectra of a batch's blocks: those from earlier batches, then the new ones.
#[derive(Clone, Copy)]
pub struct Spectra<'a> {
    spectrum_bytes: usize,
    known: &'a [u8],
    new: &'a [u8],
}

impl History {
    /// The memory that a history takes.
    pub fn bytes(layout: &Layout) -> usize {
        2 * layout.geometry.overlap * layout.spectrum_bytes()
    }

    /// An empty history.
    pub fn new(layout: &Layout) -> Result<Self, EngineError> {
        Ok(Self { spectrum_bytes: layout.spectrum_bytes(), kept: Pages::new(Self::bytes(layout))? })
    }

    /// Runs `work` on the spectra of a batch, then remembers the last of them.
    pub fn extend(&mut self, first_block: u64, new: &[u8], work: impl FnOnce(Spectra<'_>)) {
        let known = if first_block == 0 { &[] } else { &self.kept[..] };
        work(Spectra { spectrum_bytes: self.spectrum_bytes, known, new });
        let fresh = new.len().min(self.kept.len());
        let stale = self.kept.len() - fresh;
        self.kept.copy_within(fresh.., 0);
        self.kept[stale..].copy_from_slice(&new[new.len() - fresh..]);
    }
}

impl<'a> Spectra<'a> {
    /// The spectrum at `index`, counted from the start of the batch's first block.
    #[inline(always)]
    pub fn get(&self, index: usize) -> &'a [u8] {
        let start = index * self.spectrum_bytes;
        match start.checked_sub(self.known.len()) {
            Some(start) => &self.new[start..][..self.spectrum_bytes],
            None => &self.known[start..][..self.spectrum_bytes],
        }
    }
}
