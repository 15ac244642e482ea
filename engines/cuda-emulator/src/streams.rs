//! Queues whose work is put off for as long as the rules allow.

use std::{collections::VecDeque, sync::Arc};

use crate::{add, require};

pub type Work = Arc<dyn Fn() -> Result<(), String> + Send + Sync>;

/// The moment at which a stream has done this many entries.
#[derive(Clone, Copy)]
pub struct Moment {
    stream: usize,
    entries: usize,
}

enum Entry {
    Work(Work),
    Wait(Moment),
}

#[derive(Default)]
struct Stream {
    done: usize,
    queued: VecDeque<Entry>,
    capture: Option<Vec<Work>>,
}

#[derive(Default)]
pub struct Streams {
    streams: Vec<Stream>,
    pub events: Vec<Option<Moment>>,
    pub graphs: Vec<Vec<Work>>,
}

impl Streams {
    pub fn create(&mut self) -> usize {
        add(&mut self.streams, Stream::default())
    }

    fn get(&mut self, stream: usize) -> Result<&mut Stream, String> {
        self.streams.get_mut(stream.wrapping_sub(1)).ok_or_else(|| "there is no such stream".into())
    }

    pub fn queue(&mut self, stream: usize, work: Work) -> Result<(), String> {
        match self.get(stream)? {
            Stream { capture: Some(graph), .. } => graph.push(work),
            Stream { queued, .. } => queued.push_back(Entry::Work(work)),
        }
        Ok(())
    }

    pub fn queue_wait(&mut self, stream: usize, moment: Moment) -> Result<(), String> {
        self.get(stream).map(|stream| stream.queued.push_back(Entry::Wait(moment)))
    }

    /// When everything now in the stream will be done.
    pub fn end_of(&mut self, stream: usize) -> Result<Moment, String> {
        let Stream { done, queued, capture } = self.get(stream)?;
        require(capture.is_none(), "a stream that is being captured cannot be waited for")?;
        Ok(Moment { stream, entries: *done + queued.len() })
    }

    pub fn has_passed(&self, moment: Moment) -> bool {
        self.streams[moment.stream - 1].done >= moment.entries
    }

    /// Does the work that must come before `moment`, and no other.
    pub fn run_until(&mut self, moment: Moment) -> Result<(), String> {
        while !self.has_passed(moment) {
            let stream = self.get(moment.stream)?;
            stream.done += 1;
            match stream.queued.pop_front().expect("a moment lies within its stream") {
                Entry::Work(work) => work()?,
                Entry::Wait(earlier) => self.run_until(earlier)?,
            }
        }
        Ok(())
    }

    pub fn run_all(&mut self) -> Result<(), String> {
        (0..self.streams.len()).try_for_each(|index| {
            let Stream { done, queued, .. } = &self.streams[index];
            self.run_until(Moment { stream: index + 1, entries: done + queued.len() })
        })
    }

    pub fn begin_capture(&mut self, stream: usize) -> Result<(), String> {
        require(
            self.get(stream)?.capture.replace(Vec::new()).is_none(),
            "the stream is already being captured",
        )
    }

    pub fn end_capture(&mut self, stream: usize) -> Result<usize, String> {
        let graph = self.get(stream)?.capture.take().ok_or("the stream is not being captured")?;
        Ok(add(&mut self.graphs, graph))
    }
}
