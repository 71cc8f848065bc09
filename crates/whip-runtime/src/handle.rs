use std::sync::mpsc::Sender;

use tokio::sync::oneshot;
use whip_engine::{Command, Input, Launch, Receipt, Rejection};
use whip_ir::{Answer, InstanceId, Outcome, Progress, RunId};
use whip_providers::Poller;

use crate::Error;

pub enum Request {
    Start(Box<Launch>),
    Command(InstanceId, Command),
}

pub(crate) type OnReply = Box<dyn FnOnce(Result<Receipt, Rejection>) + Send>;

/// What other threads tell a worker.
pub(crate) enum Message {
    Input(Input),
    Request(Request, OnReply),
    Progress(RunId, Box<Progress>, oneshot::Sender<Answer>),
    /// The poller comes back with what it saw. The number tells it from a later one.
    Polled(Box<whip_engine::Polled>, u64, Box<Poller>),
    /// Answered when the instance has ended.
    Await(InstanceId, oneshot::Sender<Result<Outcome, Error>>),
    Stop,
}

/// Reaches a [`crate::Worker`] from any thread.
#[derive(Clone)]
pub struct Handle(pub(crate) Sender<Message>);

impl Handle {
    /// `on_reply` runs on the worker's thread once the request is durable, or refused. It is
    /// dropped uncalled if the worker stops first.
    pub fn request(
        &self,
        request: Request,
        on_reply: impl FnOnce(Result<Receipt, Rejection>) + Send + 'static,
    ) {
        self.send(Message::Request(request, Box::new(on_reply)));
    }

    pub async fn call(&self, request: Request) -> Result<Receipt, Error> {
        let (sender, reply) = oneshot::channel();
        self.request(request, move |reply| {
            let _ = sender.send(reply);
        });
        Ok(reply.await.map_err(|_| Error::Stopped)??)
    }

    /// Resolves when an instance has ended, whichever worker runs it.
    pub async fn ending(&self, id: InstanceId) -> Result<Outcome, Error> {
        let (sender, outcome) = oneshot::channel();
        self.send(Message::Await(id, sender));
        outcome.await.map_err(|_| Error::Stopped)?
    }

    /// The first call lets runs in flight finish. A second stops the worker at once.
    pub fn stop(&self) {
        self.send(Message::Stop);
    }

    /// Has the worker look at the store. False if it is gone.
    pub(crate) fn hint(&self) -> bool {
        self.send(Message::Input(Input::Mail))
    }

    /// False if the worker is gone.
    pub(crate) fn send(&self, message: Message) -> bool {
        self.0.send(message).is_ok()
    }
}
