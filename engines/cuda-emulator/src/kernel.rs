//! Runs a compiled kernel, with a fiber for each thread of a block.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use corosensei::{Coroutine, CoroutineResult, Yielder, stack::DefaultStack};
use libloading::Library;

use crate::{
    memory::{Guarded, Memory},
    require,
    streams::Work,
    variable,
    watch::{Access, Counts, Watch},
};

const STACK_BYTES: usize = 128 << 10;

/// What a block gets without asking for more.
const DEFAULT_SHARED_BYTES: usize = 48 << 10;

/// The layout of `EmulatedThread` in `device.h`.
#[repr(C)]
struct Thread<'a> {
    thread: [u32; 2],
    block: [u32; 2],
    shared: usize,
    arguments: *const u64,
    barrier: extern "C" fn(&Yielder<(), ()>),
    fiber: &'a Yielder<(), ()>,
    note: extern "C" fn(&Thread<'_>, &Access),
    // The kernel sees nothing from here on.
    number: u32,
    watch: &'a RefCell<Watch>,
}

type Entry = extern "C" fn(&Thread<'_>);

extern "C" fn barrier(fiber: &Yielder<(), ()>) {
    fiber.suspend(());
}

extern "C" fn note(thread: &Thread<'_>, access: &Access) {
    thread.watch.borrow_mut().note(thread.block[0], thread.number, access);
}

pub struct Kernel {
    pub name: String,
    entry: Entry,
    pub arity: usize,
    pub shared_limit: usize,
    /// Never unloaded, since queued work may still hold `entry`.
    _library: Library,
}

impl Kernel {
    pub fn load(path: &str) -> Result<Self, libloading::Error> {
        // SAFETY: the library was built from `device.h`, which gives these functions these types.
        unsafe {
            let library = Library::new(path)?;
            let arity = library.get::<extern "C" fn() -> u32>(b"emulated_arity")?() as usize;
            let entry = *library.get(b"emulated_entry")?;
            Ok(Self {
                name: String::new(),
                entry,
                arity,
                shared_limit: DEFAULT_SHARED_BYTES,
                _library: library,
            })
        }
    }

    pub fn launch(
        &self,
        blocks: u32,
        threads: [u32; 2],
        shared_bytes: usize,
        arguments: Vec<u64>,
        memory: &Memory,
    ) -> Result<Work, String> {
        require((1..=i32::MAX as u32).contains(&blocks), "the grid's size is out of range")?;
        require((1..=1024).contains(&(threads[0] * threads[1])), "the block's size is out of range")?;
        require(shared_bytes <= self.shared_limit, "the launch takes more shared memory than was reserved")?;
        let (entry, name) = (self.entry, self.name.clone());
        let buffers = Vec::from_iter(memory.device.values().map(Guarded::range));
        Ok(Arc::new(move || {
            let shared = Guarded::new(shared_bytes);
            let watch = Rc::new(RefCell::new(Watch::new(buffers.clone(), shared.range())));
            let stacks = (0..threads[0] * threads[1]).map(|_| DefaultStack::new(STACK_BYTES));
            let mut stacks = stacks.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
            for block in 0..blocks {
                shared.poison();
                let (shared, arguments) = (shared.start, arguments.as_ptr());
                let start = |(number, stack): (u32, DefaultStack)| {
                    let (thread, block) = ([number % threads[0], number / threads[0]], [block, 0]);
                    let watch = Rc::clone(&watch);
                    Coroutine::with_stack(stack, move |fiber, ()| {
                        entry(&Thread {
                            thread,
                            block,
                            shared,
                            arguments,
                            barrier,
                            fiber,
                            note,
                            number,
                            watch: &watch,
                        });
                    })
                };
                stacks = run_block((0..).zip(stacks).map(start).collect(), &watch)?;
            }
            let Counts { requests, sectors, least_sectors, shared_requests, bank_conflicts } =
                watch.take().finish()?;
            if variable("WATCH").is_some() {
                eprintln!(
                    "CUDA emulator: {name} made {requests} requests for {sectors} sectors where {least_sectors} would \
                     do, and {shared_requests} of shared memory with {bank_conflicts} bank conflicts"
                );
            }
            Ok(())
        }))
    }
}

/// Takes every thread from one barrier to the next, and gives back their stacks.
fn run_block(
    mut fibers: Vec<Coroutine<(), (), ()>>,
    watch: &RefCell<Watch>,
) -> Result<Vec<DefaultStack>, String> {
    loop {
        let waiting = fibers
            .iter_mut()
            .map(|fiber| fiber.resume(()))
            .filter(|state| *state == CoroutineResult::Yield(()));
        let waiting = waiting.count();
        watch.borrow_mut().close_requests();
        match waiting {
            0 => return Ok(fibers.into_iter().map(Coroutine::into_stack).collect()),
            count if count == fibers.len() => fibers.reverse(),
            _ => {
                // Dropping them would unwind through C++.
                std::mem::forget(fibers);
                return Err("only some threads of a block reached a barrier".into());
            }
        }
    }
}
