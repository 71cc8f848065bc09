//! The engine's loop: wait for something to happen, run a round, carry out its actions.

use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tokio::signal::unix::{SignalKind, signal};
use whip_engine::{
    Action, Command, Detail, Drive, Engine, Input, Receipt, Rejection, Settings, Ticket,
};
use whip_ir::InstanceId;
use whip_kernel::State;
use whip_providers::{ModelSettings, Models, World, WorldSettings};
use whip_reports::Rounds;

use crate::handle::{Message, OnReply};
use crate::host::{self, NativeHost};
use crate::presence::Presence;
use crate::tasks::Tasks;
use crate::{Error, Handle, Inspector, Request, Stores, now};

/// How often the mailbox is read with no hint, and how often while we wait for a reply.
const MAIL_PAUSE: Duration = Duration::from_millis(500);
const REPLY_PAUSE: Duration = Duration::from_millis(20);
const POLL_PAUSE: Duration = Duration::from_millis(500);

pub struct Config {
    pub stores: Stores,
    pub models: ModelSettings,
    pub world: WorldSettings,
    /// The most effects in flight at once.
    pub concurrency: usize,
    pub repeat_model_calls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// Nothing is ready or in flight.
    Idle,
    /// That, and no timer, deadline or tick is pending.
    NothingDue,
    /// [`Handle::stop`].
    Stopped,
}

/// Why [`Worker::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Idle,
    /// It was asked to, and every run in flight has finished.
    Drained,
    /// It was asked twice. The runs in flight are lost, as in a crash.
    Aborted,
}

pub struct Worker {
    engine: Engine,
    tasks: Tasks,
    messages: Receiver<Message>,
    handle: Handle,
    replies: HashMap<Ticket, OnReply>,
    tickets: u64,
    rounds: Rounds,
    stops: u32,
    mail_at: Instant,
    poll_at: Instant,
    tokio: Tokio,
    /// Last, so that no other worker takes our trees while a run of ours is still going.
    presence: Presence,
}

/// Dropping it drops every task, which kills their processes, and waits little for file work.
struct Tokio(Option<tokio::runtime::Runtime>, tokio::runtime::Handle);

impl Drop for Tokio {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|tokio| tokio.shutdown_timeout(Duration::from_secs(1)));
    }
}

impl Worker {
    /// Creates the store if there is none.
    pub fn new(config: Config) -> Result<Self, Error> {
        let Config { stores, models, world, concurrency, repeat_model_calls } = config;
        let mut archive = stores.archive();
        archive.journal.prepare()?;
        let (sender, messages) = mpsc::channel();
        let (handle, hinted) = (Handle(sender.clone()), Handle(sender));
        let presence =
            Presence::announce(stores.file(), move || hinted.send(Message::Input(Input::Mail)))?;
        let tokio = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
        let workspace = Arc::new(Mutex::new(stores.workspace()));
        let (models, world) = (Models::new(models, workspace.clone()), World::new(world));
        let host = NativeHost {
            models: models.clone(),
            world: world.clone(),
            roster: presence.roster.clone(),
        };
        let settings = Settings {
            worker: presence.name.clone(),
            limits: host::limits(concurrency),
            repeat_model_calls,
        };
        Ok(Self {
            engine: Engine::new(archive, workspace, Box::new(host), settings),
            tasks: Tasks::new(tokio.handle().clone(), models, world, handle.clone()),
            messages,
            handle,
            replies: HashMap::default(),
            tickets: 0,
            rounds: Rounds::default(),
            stops: 0,
            mail_at: Instant::now(),
            poll_at: Instant::now(),
            tokio: {
                let handle = tokio.handle().clone();
                Tokio(Some(tokio), handle)
            },
            presence,
        })
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn inspect(&mut self) -> Inspector<'_> {
        Inspector(self.engine.archive())
    }

    /// Looks at an instance's live state, in memory if it is there.
    pub fn with_state<T>(
        &mut self,
        id: InstanceId,
        look: impl FnOnce(&State) -> T,
    ) -> Result<T, Error> {
        match self.engine.state(id) {
            Some(state) => Ok(look(state)),
            None => Ok(look(&self.engine.archive().state(id)?)),
        }
    }

    /// What each round that changed something did.
    pub fn rounds(&self) -> &Rounds {
        &self.rounds
    }

    /// Treats Ctrl-C and SIGTERM as [`Handle::stop`].
    pub fn stop_on_signals(&self) -> Result<(), Error> {
        let _context = self.tokio.1.enter();
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut signals, handle) = (signal(kind)?, self.handle());
            self.tokio.1.spawn(async move {
                while signals.recv().await.is_some() {
                    handle.stop();
                }
            });
        }
        Ok(())
    }

    /// Makes requests, all in one commit if they are for our own instances, and awaits the replies.
    pub fn request_all(
        &mut self,
        requests: Vec<Request>,
    ) -> Result<Vec<Result<Receipt, Rejection>>, Error> {
        let (sender, received) = mpsc::channel();
        let (expected, mut replies) = (requests.len(), Vec::new());
        for (index, request) in requests.into_iter().enumerate() {
            let sender = sender.clone();
            self.accept(Message::Request(
                request,
                Box::new(move |reply| {
                    let _ = sender.send((index, reply));
                }),
            ));
        }
        while replies.len() < expected {
            if self.stops > 1 {
                return Err(Error::Stopped);
            }
            self.turn()?;
            replies.extend(received.try_iter());
        }
        replies.sort_by_key(|(index, _)| *index);
        Ok(replies.into_iter().map(|(_, reply)| reply).collect())
    }

    pub fn command(&mut self, id: InstanceId, command: Command) -> Result<Receipt, Error> {
        Ok(self.request_all(vec![Request::Command(id, command)])?.pop().ok_or(Error::Stopped)??)
    }

    /// Takes up an instance's tree. If another worker is running it, waits until it is idle there.
    pub fn attend(&mut self, id: InstanceId, drive: Drive) -> Result<(), Error> {
        let mut pause = REPLY_PAUSE;
        while self.stops == 0 {
            let receipt = self.command(id, Command::Attend(drive))?;
            match receipt.detail {
                Detail::Elsewhere { idle }
                    if !(receipt.driven && (idle || drive != Drive::Run)) =>
                {
                    std::thread::sleep(if receipt.driven { pause } else { Duration::ZERO });
                    pause = MAIL_PAUSE.min(pause * 2);
                }
                _ => break,
            }
        }
        Ok(())
    }

    /// Runs rounds. `watch` is called between them, and drains the worker by returning false.
    pub fn run(
        &mut self,
        until: Until,
        mut watch: impl FnMut(&Self) -> bool,
    ) -> Result<Stop, Error> {
        let mut polled_after = None;
        loop {
            if !watch(self) && self.stops == 0 {
                self.accept(Message::Stop);
            }
            let is_due = |at| until != Until::Idle || at <= now();
            let progress = Some(self.engine.productive_rounds());
            if self.stops > 1 {
                return Ok(Stop::Aborted);
            } else if self.engine.is_busy() || self.engine.is_expecting() {
                self.turn()?;
            } else if self.stops == 1 {
                return Ok(Stop::Drained);
            } else if self.engine.has_followers() && polled_after != progress {
                polled_after = progress;
                self.engine.submit(Input::Poll);
            } else if until == Until::Stopped || self.engine.wake_at().is_some_and(is_due) {
                self.turn()?;
            } else {
                return Ok(Stop::Idle);
            }
        }
    }

    /// Lets every tree go, so that the next worker need not treat this one as dead.
    pub fn close(mut self) -> Result<(), Error> {
        if self.engine.runs_in_flight() == 0 {
            self.engine.let_go();
            self.engine.drain();
            while self.engine.is_busy() {
                self.round()?;
            }
        }
        Ok(())
    }

    /// Waits if there is nothing to do, and runs a round if there is.
    fn turn(&mut self) -> Result<(), Error> {
        let mail_pause = if self.engine.awaits_mail() { REPLY_PAUSE } else { MAIL_PAUSE };
        if !self.engine.is_busy() {
            let until_due = |at: whip_ir::Timestamp| {
                at.duration_since(now()).try_into().unwrap_or(Duration::ZERO)
            };
            let patience =
                self.engine.wake_at().map_or(mail_pause, |at| mail_pause.min(until_due(at)));
            self.messages
                .recv_timeout(patience)
                .into_iter()
                .for_each(|message| self.accept(message));
        }
        while let Ok(message) = self.messages.try_recv() {
            self.accept(message);
        }
        let instant = Instant::now();
        if instant >= self.mail_at + mail_pause {
            self.mail_at = instant;
            self.engine.submit(Input::Mail);
        }
        if instant >= self.poll_at + POLL_PAUSE {
            self.poll_at = instant;
            self.engine.submit(Input::Poll);
        }
        self.round()
    }

    fn round(&mut self) -> Result<(), Error> {
        let before = self.engine.productive_rounds();
        let result = self.engine.round(now());
        if self.engine.productive_rounds() != before {
            self.rounds.push(self.engine.take_activity());
        }
        self.engine.take_actions().into_iter().for_each(|action| self.act(action));
        Ok(result?)
    }

    fn accept(&mut self, message: Message) {
        let input = match message {
            Message::Input(input) => Some(input),
            Message::Polled(polled, poll, poller) => self.tasks.polled(polled, poll, poller),
            Message::Progress(run, progress, answer) => {
                self.tasks.expect_answer(run, &progress, answer);
                Some(Input::Progress(run, progress))
            }
            Message::Request(request, on_reply) => {
                self.tickets += 1;
                let ticket = Ticket(self.tickets);
                self.replies.insert(ticket, on_reply);
                Some(match request {
                    Request::Start(launch) => Input::Start(ticket, launch),
                    Request::Command(id, command) => Input::Command(ticket, id, command),
                })
            }
            Message::Stop => {
                self.stops += 1;
                return self.engine.drain();
            }
        };
        input.into_iter().for_each(|input| self.engine.submit(input));
    }

    fn act(&mut self, action: Action) {
        let mut ready = None;
        match action {
            Action::Perform(job) => ready = self.tasks.perform(*job),
            Action::Poll { instance, source, feed } => {
                ready = self.tasks.poll(instance, source, feed)
            }
            Action::Interrupt(run) | Action::Abandon(run) => self.tasks.stop(run),
            Action::Answer(run, answer) => self.tasks.answer(run, answer),
            Action::ToolResult { run, call, outcome } => {
                self.tasks.tool_result(run, &call, outcome)
            }
            Action::ForgetFeeds(instance) => self.tasks.forget_feeds(instance),
            Action::Reply(ticket, reply) => {
                if let Some(on_reply) = self.replies.remove(&ticket) {
                    on_reply(reply);
                }
            }
            Action::Nudge(worker) => self.presence.nudge(&worker).unwrap_or_default(),
        }
        ready.into_iter().for_each(|input| self.engine.submit(input));
    }
}
