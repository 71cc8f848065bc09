use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use whip_compiler::{CompileError, Compiled, Options, Sources};

struct Disk;

impl Sources for Disk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(File::open(path)?))
    }
}

/// Compiles a file and its includes.
pub fn compile_file(path: &Path, options: &Options) -> Result<Compiled, CompileError> {
    whip_compiler::compile(path, &Disk, options)
}
