use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use whip_compiler::{CompileError, Compiled, Options, Sources};
use whip_ir::text;
use whip_package::Package;

use crate::packages;

/// Source files as they are saved, with the nearest package lock.
pub struct Disk;

/// The same, with the lock at this path.
struct Pinned<'a>(&'a Path);

impl Sources for Disk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(File::open(path)?))
    }

    fn packages(&self, root: &Path) -> Result<Vec<Package>, CompileError> {
        packages::find_lock(root).map_or(Ok(Vec::new()), |lock| Pinned(&lock).packages(root))
    }
}

impl Sources for Pinned<'_> {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        Disk.open(path)
    }

    fn packages(&self, _: &Path) -> Result<Vec<Package>, CompileError> {
        packages::load(self.0).map_err(|error| CompileError::Lock(text!("{error}")))
    }
}

/// Compiles a file and its includes.
pub fn compile_file(path: &Path, options: &Options) -> Result<Compiled, CompileError> {
    compile_locked(path, None, options)
}

/// As [`compile_file`], with this package lock in place of the nearest.
pub fn compile_locked(
    path: &Path,
    lock: Option<&Path>,
    options: &Options,
) -> Result<Compiled, CompileError> {
    match lock {
        Some(lock) => whip_compiler::compile(path, &Pinned(lock), options),
        None => whip_compiler::compile(path, &Disk, options),
    }
}
