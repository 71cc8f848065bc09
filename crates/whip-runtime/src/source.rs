use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use whip_compiler::{CompileError, Compiled, Options, Sources};

/// Source files as they are saved.
pub struct Disk;

impl Sources for Disk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(File::open(path)?))
    }
}

/// Compiles a file and its includes.
pub fn compile_file(path: &Path, options: &Options) -> Result<Compiled, CompileError> {
    whip_compiler::compile(path, &Disk, options)
}

/// A file that people write by hand, such as a policy.
pub(crate) fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    const LIMIT: usize = 16 * whip_ir::limits::MIB;
    let mut bytes = Vec::new();
    File::open(path)?.take(LIMIT as u64 + 1).read_to_end(&mut bytes)?;
    match bytes.len() > LIMIT {
        true => Err(io::Error::other("it is larger than the limit of 16 MiB")),
        false => Ok(bytes),
    }
}
