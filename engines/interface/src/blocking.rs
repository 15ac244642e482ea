use std::time::Duration;

use crate::{Batch, Blocks, Engine, EngineError, Layout, Pages, Probe, StepProfile};

/// The work of an engine that finishes each batch before it returns.
pub trait Processor: Send {
    /// Fills the blocks' output.
    fn process(&mut self, blocks: Blocks<'_>, probe: Option<&mut dyn Probe>) -> Result<(), EngineError>;

    /// The time of each step of the last call.
    fn steps(&self) -> &[(&'static str, Duration)] {
        &[]
    }
}

/// Makes an [`Engine`] of a [`Processor`].
pub struct Blocking<P> {
    layout: Layout,
    processor: P,
    finished: Option<Batch>,
}

impl<P: Processor + 'static> Blocking<P> {
    /// An engine with one batch in flight.
    pub fn engine(layout: Layout, processor: P) -> Box<dyn Engine> {
        Box::new(Self { layout, processor, finished: None })
    }
}

impl<P: Processor> Engine for Blocking<P> {
    fn layout(&self) -> Layout {
        self.layout
    }

    fn new_batch(&self) -> Result<Batch, EngineError> {
        Batch::new(self.layout, |bytes| Ok(Box::new(Pages::<u8>::new(bytes)?)))
    }

    fn submit(&mut self, mut batch: Batch, probe: Option<&mut dyn Probe>) -> Result<(), EngineError> {
        assert!(self.finished.is_none(), "the last batch has not been collected");
        assert_eq!(batch.layout(), self.layout, "the batch was made for another engine");
        self.processor.process(batch.split(), probe)?;
        self.finished = Some(batch);
        Ok(())
    }

    fn collect(&mut self) -> Result<Batch, EngineError> {
        Ok(self.finished.take().expect("a batch has been submitted"))
    }

    fn profile(&mut self) -> Result<Vec<StepProfile>, EngineError> {
        let profile = |&(name, time): &(&str, Duration)| StepProfile {
            name: name.to_owned(),
            seconds: time.as_secs_f64(),
            resources: None,
        };
        Ok(self.processor.steps().iter().map(profile).collect())
    }

    fn processor(&mut self) -> Option<&mut dyn Processor> {
        Some(&mut self.processor)
    }
}
