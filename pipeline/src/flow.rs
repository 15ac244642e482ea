//! The one loop from samples to samples. Files are read and written on threads of their own; memory is used where it lies.

use std::{
    sync::{
        Arc, OnceLock,
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, Scope, ScopedJoinHandle},
};

use ipfb_engine::{Batch, EngineError, Pages};
use ipfb_formats::{FormatError, PIECE_BYTES, Sink, Source};
use ipfb_signal::Rounding;

use crate::{Error, Progress};

/// The buffers on each side of a transform: one that it works on, and one that is being read or written.
pub(crate) const BUFFERS: usize = 2;

/// A stage that makes rows of samples from other rows, and keeps whatever history it needs.
pub trait Transform {
    /// The bytes that suit its first piece of input, and each later one. Both are whole rows.
    fn piece_bytes(&self) -> [usize; 2];

    /// Takes any number of aligned rows, and puts what they complete into `outlet`, now or in a later call.
    fn push(&mut self, rows: &[u8], outlet: &mut Outlet<'_>) -> Result<(), Error>;

    /// Gives what it still owes for the rows so far. If they are the last, that includes what only the end completes.
    fn drain(&mut self, _outlet: &mut Outlet<'_>, _is_last: bool) -> Result<(), Error> {
        Ok(())
    }
}

/// What a transform is fed from.
pub enum Input<'a> {
    /// All of a recording.
    Source(&'a mut dyn Source),
    /// Aligned rows, and whether they are the last.
    Memory(&'a [u8], bool),
}

/// What a transform fills.
pub enum Output<'a> {
    /// A file, or whatever else takes rows in turn.
    Sink(&'a mut dyn Sink),
    /// An aligned buffer that is large enough.
    Memory(&'a mut [u8]),
}

/// A buffer on its way to a sink.
struct Piece {
    buffer: Pages<u8>,
    filled: usize,
    /// The parts that clipped, if an engine has already rounded it as the sink would.
    clipped: Option<u64>,
}

/// The way to a sink's thread, and the way that its buffers come back.
type ToSink = (Sender<Piece>, Receiver<Option<Pages<u8>>>);

/// Lends a transform the memory for its output.
pub struct Outlet<'a> {
    memory: &'a mut [u8],
    /// Takes the place of memory.
    to_sink: Option<ToSink>,
    rounding: Option<Arc<OnceLock<Rounding>>>,
    lent: Option<Piece>,
}

impl<'a> Outlet<'a> {
    pub(crate) fn of_memory(memory: &'a mut [u8]) -> Self {
        Self { memory, to_sink: None, rounding: None, lent: None }
    }

    /// The next `bytes` of the output, all of which must be filled.
    pub fn next(&mut self, bytes: usize) -> Result<&mut [u8], EngineError> {
        self.send();
        let Some((_, emptied)) = self.to_sink.as_ref().filter(|_| bytes > 0) else {
            return Ok(self.memory.split_off_mut(..bytes).expect("the buffer holds the whole output"));
        };
        // The sink's own error takes the place of this one.
        let spare = emptied.recv().map_err(|_| EngineError::Failed("the output has stopped".into()))?;
        let buffer = spare.filter(|buffer| buffer.len() >= bytes).map_or_else(|| Pages::new(bytes), Ok)?;
        Ok(&mut self.lent.insert(Piece { buffer, filled: bytes, clipped: None }).buffer[..bytes])
    }

    /// Appends a copy of some rows.
    pub fn write(&mut self, rows: &[u8]) -> Result<(), EngineError> {
        self.next(rows.len()).map(|buffer| buffer.copy_from_slice(rows))
    }

    /// How the sink makes integers, once it has seen enough samples to say.
    pub(crate) fn rounding(&self) -> Option<Rounding> {
        self.rounding.as_ref()?.get().copied()
    }

    /// Appends a copy of a batch's output.
    pub(crate) fn write_batch(&mut self, batch: &Batch) -> Result<(), EngineError> {
        self.write(batch.output())?;
        self.lent.iter_mut().for_each(|piece| piece.clipped = batch.rounding.map(|_| batch.clipped));
        Ok(())
    }

    fn send(&mut self) {
        if let (Some((to_sink, _)), Some(piece)) = (&self.to_sink, self.lent.take()) {
            drop(to_sink.send(piece));
        }
    }
}

/// Takes all of `input` through `transform` into `output`. Gives the bytes of any memory that were left unfilled.
pub fn pump(
    input: Input<'_>,
    transform: &mut dyn Transform,
    output: Output<'_>,
    progress: Progress<'_>,
) -> Result<usize, Error> {
    thread::scope(|scope| {
        let (mut outlet, writer) = match output {
            Output::Memory(memory) => (Outlet::of_memory(memory), None),
            Output::Sink(sink) => write_behind(scope, sink),
        };
        let piece_bytes = transform.piece_bytes();
        let mut push = |rows: &[u8]| transform.push(rows, &mut outlet).map(|()| outlet.send());
        let fed = match input {
            Input::Memory([], is_last) => Ok(is_last),
            Input::Memory(rows, is_last) => push(rows).map(|()| is_last),
            Input::Source(source) => read_ahead(scope, source, piece_bytes, progress, push).map(|()| true),
        };
        let drained = fed.and_then(|is_last| transform.drain(&mut outlet, is_last)).map(|()| outlet.send());
        let unfilled = outlet.memory.len();
        drop(outlet);
        writer.map_or(Ok(()), |writer| writer.join().expect("a sink does not panic"))?;
        drained.map(|()| unfilled)
    })
}

/// Gives `push` each piece of `source`, while another thread reads the next.
fn read_ahead<'scope>(
    scope: &'scope Scope<'scope, '_>,
    source: &'scope mut dyn Source,
    [first, later]: [usize; 2],
    progress: Progress<'_>,
    mut push: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let shape = source.shape();
    let (to_reader, emptied) = mpsc::channel::<Pages<u8>>();
    let (to_transform, filled) = mpsc::channel();
    (0..BUFFERS).try_for_each(|_| Pages::new(first.max(later)).map(|buffer| drop(to_reader.send(buffer))))?;
    scope.spawn(move || {
        for (wanted, mut buffer) in [first].into_iter().chain(std::iter::repeat(later)).zip(emptied) {
            let read = source.read(&mut buffer[..wanted]).map(|times| times * shape.row_bytes());
            let is_full = read.as_ref().is_ok_and(|&bytes| bytes == wanted);
            if to_transform.send(read.map(|bytes| (buffer, bytes))).is_err() || !is_full {
                break;
            }
        }
    });
    let mut done = 0;
    for piece in filled {
        let (buffer, bytes @ 1..) = piece? else { break };
        push(&buffer[..bytes])?;
        drop(to_reader.send(buffer));
        done += (bytes / shape.row_bytes()) as u64;
        progress(done, shape.times);
    }
    Ok(())
}

type Writer<'scope> = ScopedJoinHandle<'scope, Result<(), FormatError>>;

fn write_behind<'scope>(
    scope: &'scope Scope<'scope, '_>,
    sink: &'scope mut dyn Sink,
) -> (Outlet<'scope>, Option<Writer<'scope>>) {
    let (to_sink, filled) = mpsc::channel::<Piece>();
    let (to_outlet, emptied) = mpsc::channel();
    (0..BUFFERS).for_each(|_| drop(to_outlet.send(None)));
    let rounding = sink.rounding();
    let mut write = move |Piece { buffer, filled, clipped }| {
        match clipped {
            Some(clipped) => sink.write_rounded(&buffer[..filled], clipped)?,
            None => sink.write(&buffer[..filled])?,
        }
        drop(to_outlet.send(Some(buffer)));
        Ok(())
    };
    let writer = scope.spawn(move || filled.into_iter().try_for_each(&mut write));
    (Outlet { memory: &mut [], to_sink: Some((to_sink, emptied)), rounding, lent: None }, Some(writer))
}

/// Takes all of `source` into `output` as it is.
pub fn copy(source: &mut dyn Source, output: Output<'_>, progress: Progress<'_>) -> Result<usize, Error> {
    struct Unchanged(usize);

    impl Transform for Unchanged {
        fn piece_bytes(&self) -> [usize; 2] {
            [PIECE_BYTES.next_multiple_of(self.0); 2]
        }

        fn push(&mut self, rows: &[u8], outlet: &mut Outlet<'_>) -> Result<(), Error> {
            Ok(outlet.write(rows)?)
        }
    }

    let mut unchanged = Unchanged(source.shape().row_bytes());
    pump(Input::Source(source), &mut unchanged, output, progress)
}
