//! How workers on one machine know of each other.
//!
//! Each holds a lock on a file of its own, which the system frees the moment that it dies. The
//! file names a loopback port, where a datagram says "look at the mailbox". That is only a hint:
//! it carries nothing, and slow polling stands behind it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::net::{Ipv4Addr, UdpSocket};
use std::path::{Path, PathBuf};

use whip_ir::{Text, text};

/// Where the workers of one store keep their files. A store that keeps nothing has no others.
#[derive(Clone)]
pub(crate) struct Roster(Option<PathBuf>);

pub(crate) struct Presence {
    pub name: Text,
    pub roster: Roster,
    socket: Option<UdpSocket>,
    /// Held for its lock.
    _file: Option<File>,
}

impl Roster {
    fn file(&self, worker: &str) -> Option<PathBuf> {
        let is_plain = worker.chars().all(|c| c.is_ascii_alphanumeric());
        self.0.as_ref().filter(|_| is_plain).map(|folder| folder.join(worker))
    }

    /// In doubt a worker is alive, since taking its trees would run their effects twice.
    pub(crate) fn is_alive(&self, worker: &str) -> bool {
        let Some(path) = self.file(worker) else { return false };
        match File::open(&path).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => fs::remove_file(path).is_ok_and(|()| false),
            Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => true,
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }
}

impl Presence {
    /// `on_hint` is called from another thread, and ends that thread by returning false.
    pub(crate) fn announce(
        store: Option<&Path>,
        on_hint: impl Fn() -> bool + Send + 'static,
    ) -> io::Result<Self> {
        let name = text!("{}", uuid::Uuid::now_v7().simple());
        let Some(store) = store else {
            return Ok(Self { name, roster: Roster(None), socket: None, _file: None });
        };
        // Two paths to one store must give one folder.
        let folder = store.canonicalize()?.with_added_extension("workers");
        fs::create_dir_all(&folder)?;
        let mut file = File::create_new(folder.join(name.as_str()))?;
        file.lock()?;
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).ok();
        if let Some(socket) = &socket {
            write!(file, "{}", socket.local_addr()?.port())?;
            let listener = socket.try_clone()?;
            std::thread::spawn(move || while listener.recv(&mut [0]).is_ok() && on_hint() {});
        }
        Ok(Self { name, roster: Roster(Some(folder)), socket, _file: Some(file) })
    }

    pub(crate) fn nudge(&self, worker: &str) -> Option<()> {
        let port: u16 = fs::read_to_string(self.roster.file(worker)?).ok()?.parse().ok()?;
        self.socket.as_ref()?.send_to(&[0], (Ipv4Addr::LOCALHOST, port)).ok().map(drop)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        // The listener wakes, finds nobody to tell, and ends.
        self.nudge(&self.name);
        self.roster.file(&self.name).map(fs::remove_file);
    }
}
