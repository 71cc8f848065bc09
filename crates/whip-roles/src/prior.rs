//! What earlier runs posted and proposed.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value as Json;

use crate::document::{Applied, Finding, Outcome, SurfaceType};
use crate::schema::Schemas;
use crate::{Code, Error};

/// The length of a run's id that holds a ULID.
const DATED_RUN: usize = 28;

/// `prior.json` is the array of their `applied` documents, oldest first.
pub(crate) struct Prior {
    pub runs: Vec<Applied>,
    pub findings: BTreeMap<String, Finding>,
    /// The latest for each Finding.
    pub proposals: BTreeMap<String, Outcome>,
}

impl Prior {
    /// Runs are taken in the order given, unless the ids of all say when they began.
    pub(crate) fn new(mut runs: Vec<Applied>) -> Self {
        if runs.iter().all(|applied| applied.run.len() == DATED_RUN) {
            runs.sort_by(|a, b| a.run.cmp(&b.run));
        }
        let findings = runs.iter().flat_map(|applied| &applied.findings);
        let proposals = (runs.iter().flat_map(|applied| &applied.dispositions))
            .filter_map(|it| Some((it.finding.clone(), it.proposal.as_ref()?.outcome)));
        let findings = findings.map(|finding| (finding.id.clone(), finding.clone()));
        Self { findings: findings.collect(), proposals: proposals.collect(), runs }
    }

    /// `document` is from the file at `path`.
    pub(crate) fn applied(document: &Json, path: &Path) -> Result<Applied, Error> {
        Schemas::decode("applied", document, Code::Setup).map_err(|faults| {
            let listed =
                faults.iter().map(|fault| format!("at `{}`, {}", fault.path, fault.message));
            Error::at(path)(listed.collect::<Vec<_>>().join("; "))
        })
    }
}

impl Finding {
    pub(crate) fn thread(&self) -> Option<&str> {
        (self.surface.r#type == SurfaceType::Thread).then_some(&self.surface.key)
    }
}
