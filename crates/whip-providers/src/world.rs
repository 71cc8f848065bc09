//! Processes, files, channels and sources, behind one type.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;

use tokio::sync::Mutex;
use whip_ir::{Admission, EffectKind, Failure, Feed, Job, Report};

use crate::channel::{self, Mailbox, NOTIFIER_VARIABLE};
use crate::exec::{self, ALLOW_VARIABLE, AllowList, ExecProfile, Manifest};
use crate::feed::Poller;
use crate::files::{Private, StorePath, Volume};
use crate::net::AddressGuard;
use crate::{Environment, Sidecars, file_effect, string};

const FILE_QUEUES: usize = 64;

/// The default allows no command and keeps no mailbox.
#[derive(Clone, Default)]
pub struct WorldSettings {
    pub environment: Environment,
    pub sidecars: Sidecars,
    pub private: Private,
    pub exec_profile: ExecProfile,
    pub exec_allow: AllowList,
    pub scripts: Manifest,
    pub http_guard: AddressGuard,
    pub desktop_notifier: Option<String>,
    /// Standard output carries JSON, so `stdio` channels print to standard error.
    pub stdout_is_reserved: bool,
}

impl WorldSettings {
    /// Reads the settings that have no flag. The caller sets the rest.
    pub fn from_environment(environment: Environment, store: &Path) -> Self {
        let text = |name| environment.text(name).unwrap_or_default();
        Self {
            sidecars: Sidecars::beside(store),
            private: Private::new(&environment, Some(store)),
            exec_allow: AllowList::parse(text(ALLOW_VARIABLE)),
            http_guard: AddressGuard::for_sources(&environment),
            desktop_notifier: environment.text(NOTIFIER_VARIABLE).map(str::to_owned),
            environment: environment.clone(),
            ..Self::default()
        }
    }
}

/// Performs the effects of [`whip_ir::Performer::World`].
#[derive(Clone)]
pub struct World(Arc<Shared>);

struct Shared {
    settings: WorldSettings,
    mailbox: Option<Arc<Mutex<Mailbox>>>,
    /// Effects on one path queue on one fair lock, so appends land in the order of their effects.
    file_queues: [Arc<Mutex<()>>; FILE_QUEUES],
    hasher: RandomState,
}

impl World {
    pub fn new(settings: WorldSettings) -> Self {
        let mailbox = settings.sidecars.mailbox().map(|path| Arc::new(Mailbox::new(path).into()));
        let file_queues = std::array::from_fn(|_| Arc::default());
        Self(Arc::new(Shared { settings, mailbox, file_queues, hasher: RandomState::new() }))
    }

    pub fn admit(&self, job: &Job) -> Admission {
        match job.kind() {
            EffectKind::Exec => exec::admit(&self.0.settings, job),
            EffectKind::Send => channel::admit(&self.0.settings, job),
            _ => file_effect::admit(job),
        }
    }

    /// Dropping the future cancels the run. Runs that touch the same file take their turns in the
    /// order in which they are first polled.
    pub fn run(&self, job: Job) -> impl Future<Output = Report> + Send + use<> {
        let world = Arc::clone(&self.0);
        async move {
            let done = match job.kind() {
                EffectKind::Exec => exec::run(&world.settings, job).await,
                EffectKind::Send => {
                    channel::send(&world.settings, world.mailbox.clone(), &job).await
                }
                _ => world.run_file_effect(job).await,
            };
            done.unwrap_or_else(Report::from)
        }
    }

    pub fn poller(&self, feed: &Feed) -> Poller {
        Poller::new(&self.0.settings, feed)
    }
}

impl Shared {
    async fn run_file_effect(self: Arc<Self>, job: Job) -> Result<Report, Failure> {
        let path = StorePath::parse(string(&job.input, "path")).ok();
        let queue = &self.file_queues[self.hasher.hash_one(path) as usize % FILE_QUEUES];
        let turn = Arc::clone(queue).lock_owned().await;
        blocking(move || {
            let _turn = turn;
            file_effect::perform(&job, &Volume::disk(), &self.settings.private)
        })
        .await
    }
}

/// Runs work that blocks or computes at length off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::new)?
}
