use std::path::Path;
use std::{fs, io};

pub fn save(path: &Path, text: &str) -> io::Result<()> {
    fs::write(path, text)?;
    Ok(())
}

pub fn load(path: &Path) -> io::Result<String> {
    fs::read_to_string(path)
}
