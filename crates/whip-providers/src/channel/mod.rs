//! `send`, for each channel provider.

mod mailbox;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use mailbox::Mailbox;
pub use mailbox::{Outbound, read_outbound};
use tokio::sync::Mutex;
use whip_ir::{
    Admission, Blockage, Category, Channel, ChannelProvider, Failure, Job, Outcome, Pool, Recovery,
    Report, Start, Timestamp, object, text,
};

use crate::process::Process;
use crate::text::one_line;
use crate::world::{WorldSettings, blocking, string};

pub(crate) const NOTIFIER_VARIABLE: &str = "WHIPPLESCRIPT_DESKTOP_NOTIFIER";
const NOTIFIER_TIMEOUT: Duration = Duration::from_secs(30);

/// The system's notifier, and the arguments after which it takes a title and a body as data.
const SYSTEM_NOTIFIER: (&str, &[&str]) = if cfg!(target_os = "macos") {
    let script = "on run a\ndisplay notification (item 2 of a) with title (item 1 of a)\nend run";
    ("osascript", &["-e", script, "--"])
} else {
    ("notify-send", &["--"])
};

pub(crate) fn admit(settings: &WorldSettings, job: &Job) -> Admission {
    let provider = provider(job);
    let (recovery, pool) = match provider {
        ChannelProvider::Local => (Recovery::Repeat, Pool::Descriptor),
        ChannelProvider::Fixture => (Recovery::Repeat, Pool::None),
        ChannelProvider::Stdio => (Recovery::Never, Pool::None),
        ChannelProvider::Desktop => match notifier(settings) {
            Ok(_) => (Recovery::Never, Pool::Process),
            Err(blockage) => return Admission::Blocked(blockage),
        },
    };
    Admission::Start(Start::new(provider.to_string(), recovery, pool))
}

pub(crate) async fn send(
    settings: &WorldSettings,
    mailbox: Option<Arc<Mutex<Mailbox>>>,
    job: &Job,
) -> Result<Report, Failure> {
    let mut message = outbound(job);
    match (provider(job), mailbox) {
        (ChannelProvider::Local, Some(mailbox)) => {
            message.accepted_at = post(mailbox, message.clone(), job.run.attempt > 1).await?;
        }
        (ChannelProvider::Local, None) | (ChannelProvider::Fixture, _) => {}
        (ChannelProvider::Stdio, _) => print(settings, &message).map_err(not_sent)?,
        (ChannelProvider::Desktop, _) => notify(settings, &message).await?,
    }
    Ok(Report::from(Outcome::Completed(object! {
        "message_id": message.message_id,
        "channel": message.channel,
        "provider": message.provider,
        "status": "accepted",
        "provider_message_id": message.provider_message_id,
        "thread_id": message.thread_id.unwrap_or_default(),
        "destination": message.destination.unwrap_or_default(),
        "accepted_at": message.accepted_at.to_string(),
    })))
}

fn declaration(job: &Job) -> Option<&Channel> {
    job.site.workflow().channels.get(string(job.input.get("message"), "channel"))
}

fn provider(job: &Job) -> ChannelProvider {
    declaration(job).map(|channel| channel.provider).unwrap_or_default()
}

fn outbound(job: &Job) -> Outbound {
    let member = |name| job.input.get("message").get(name).as_text().cloned();
    let (key, provider) = (job.key(), provider(job));
    Outbound {
        message_id: text!("msg_{key:.32}"),
        provider_message_id: text!("{provider}_{key:.32}"),
        channel: member("channel").unwrap_or_default(),
        provider: text!("{provider}"),
        text: member("text").unwrap_or_default(),
        markdown: member("markdown"),
        thread_id: member("thread_id"),
        destination: declaration(job).and_then(|channel| channel.destination.clone()),
        accepted_at: Timestamp::now(),
    }
}

/// The lock is fair, so messages land in the order of their effects. They share their syncs.
async fn post(
    mailbox: Arc<Mutex<Mailbox>>,
    message: Outbound,
    repeat: bool,
) -> Result<Timestamp, Failure> {
    let mut mailbox = mailbox.lock_owned().await;
    blocking(move || {
        let (accepted_at, file) = mailbox.post(&message, repeat).map_err(not_sent)?;
        drop(mailbox);
        file.sync_data().map(|()| accepted_at).map_err(not_sent)
    })
    .await
}

fn print(settings: &WorldSettings, message: &Outbound) -> io::Result<()> {
    let (channel, text) = (&message.channel, one_line(&message.text));
    let line = format!("[messaging.stdio] channel={channel} text={text}\n");
    if settings.stdout_is_reserved {
        io::stderr().write_all(line.as_bytes())
    } else {
        io::stdout().write_all(line.as_bytes())
    }
}

fn notifier(settings: &WorldSettings) -> Result<(PathBuf, &'static [&'static str]), Blockage> {
    let (name, arguments) =
        settings.desktop_notifier.as_deref().map_or(SYSTEM_NOTIFIER, |name| (name, &[]));
    let program = settings.environment.find_program(name).ok_or_else(|| Blockage {
        category: Category::ProviderConfig,
        detail: text!("the notifier `{name}` was not found; install it or set {NOTIFIER_VARIABLE}"),
    })?;
    Ok((program, arguments))
}

async fn notify(settings: &WorldSettings, message: &Outbound) -> Result<(), Failure> {
    let (program, arguments) = notifier(settings).map_err(|blockage| not_sent(blockage.detail))?;
    let mut command = settings.environment.command(program);
    let title = message.destination.as_ref().unwrap_or(&message.channel);
    command.args(arguments).args([title.as_str(), &message.text]);
    let notifying = Process::spawn(command).map_err(not_sent)?.capture(&[]);
    let status = tokio::time::timeout(NOTIFIER_TIMEOUT, notifying).await.map_err(not_sent)??.status;
    if status.success() {
        Ok(())
    } else {
        Err(not_sent(format!("the notifier ended with {status}")))
    }
}

fn not_sent(cause: impl std::fmt::Display) -> Failure {
    Failure::new(format_args!("the message was not sent: {cause}"))
}
