//! The log as it is printed.

use serde_json::{Map, Value as Json};

use super::Log;
use super::index::Kind;
use super::log::FORMAT;
use crate::{Project, Result};

impl Project {
    /// Each entry, oldest first. With a name, that contract's, and the revisions that assessed it.
    pub fn log(&self, name: Option<&str>, mut each: impl FnMut(Json)) -> Result<()> {
        let log = Log::open(self)?;
        if let Some(name) = name {
            let history =
                log.as_ref().map(|log| log.index.history(Kind::Assessment, name)).transpose()?;
            if history.is_none_or(|history| history.is_empty()) {
                self.contract(name)?;
            }
        }
        // The lock is let go here, so that a pager holds nobody up.
        let lines = log.map(|log| log.lines::<Map<String, Json>>(0)).transpose()?;
        let mut revision = None;
        for line in lines.into_iter().flatten() {
            let fields = line?.1.into_iter().filter(|(key, _)| key != "v");
            let entry: Json =
                [("version".to_owned(), Json::from(FORMAT))].into_iter().chain(fields).collect();
            match name {
                None => each(entry),
                Some(_) if entry["type"] == "revision" => revision = Some(entry),
                Some(name) if entry["contract"] == name => {
                    revision
                        .take_if(|it| it["rev"] == entry["rev"])
                        .into_iter()
                        .for_each(&mut each);
                    each(entry);
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}
