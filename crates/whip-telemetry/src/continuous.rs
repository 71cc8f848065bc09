//! Exporting beside a worker, on a thread that never holds it up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use whip_ir::InstanceId;

use crate::{ExportError, Exporter};

const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// The exporter rests this many times as long as it worked, which bounds its share of the machine.
const REST: u32 = 4;

type Changed = Arc<Mutex<BTreeSet<InstanceId>>>;

pub struct Continuous {
    changed: Changed,
    /// Dropping it ends the thread, after one last export.
    running: Sender<()>,
    thread: JoinHandle<()>,
}

impl Continuous {
    /// `complain` hears of the first of each series of failures. What failed is tried again.
    pub fn start(
        mut exporter: Exporter,
        complain: impl Fn(ExportError) + Send + 'static,
    ) -> std::io::Result<Self> {
        let (changed, (running, stopped)) = (Changed::default(), mpsc::channel());
        let shared = changed.clone();
        let thread = std::thread::Builder::new().name("telemetry".into()).spawn(move || {
            let (mut due, mut pause, mut is_failing, mut is_last) =
                (BTreeSet::new(), PAUSE, false, false);
            while !is_last {
                is_last = stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout);
                due.append(&mut shared.lock());
                if due.is_empty() {
                    continue;
                }
                let start = Instant::now();
                match exporter.export(&Vec::from_iter(due.iter().copied())) {
                    Ok(_) => {
                        due.clear();
                        (pause, is_failing) = (PAUSE.max(start.elapsed() * REST), false);
                    }
                    Err(error) => {
                        pause = LONGEST_PAUSE.min(pause * 2);
                        if !std::mem::replace(&mut is_failing, true) {
                            complain(error);
                        }
                    }
                }
            }
        })?;
        Ok(Self { changed, running, thread })
    }

    pub fn notice(&self, changed: impl IntoIterator<Item = InstanceId>) {
        self.changed.lock().extend(changed);
    }

    pub fn finish(self) {
        drop(self.running);
        let _ = self.thread.join();
    }
}
