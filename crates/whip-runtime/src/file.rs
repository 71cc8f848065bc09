//! Whole files.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use whip_ir::limits::MIB;

use crate::packages::folder_of;

/// Refuses a file of more than `limit` bytes, without reading further.
pub fn read_limited(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let is_over = |size| size > limit as u64;
    if is_over(file.metadata()?.len())
        || is_over(file.take(limit as u64 + 1).read_to_end(&mut bytes)? as u64)
    {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {} MiB",
            limit / MIB
        )));
    }
    Ok(bytes)
}

/// A reader sees the old contents or the new, never a part.
pub fn write_whole(path: &Path, contents: &[u8]) -> io::Result<()> {
    write_with_mode(path, contents, 0o666)
}

/// As [`write_whole`]. The process's mask narrows `mode`.
pub fn write_with_mode(path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
    let mode = Permissions::from_mode(mode);
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder_of(path))?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
