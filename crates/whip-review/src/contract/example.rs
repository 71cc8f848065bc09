//! The examples that a contract carries, each with what a check of it should say.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::ContractProblem;
use super::markdown::Fence;
use crate::Mode;
use crate::state::FileStatus;

pub(crate) struct Example {
    pub name: String,
    pub path: String,
    pub expect: FileStatus,
    pub mode: Mode,
    pub sides: Sides,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sides {
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Example {
    pub(super) fn parse(fence: Fence, default_name: String) -> Result<Self, ContractProblem> {
        let words = shlex::split(&fence.info).ok_or(ContractProblem::Fence)?;
        let mut words = words.iter().skip_while(|word| !word.starts_with("tenet:"));
        let (mode, sides) = match words.next().map(String::as_str) {
            Some("tenet:example") => (Mode::Full, Sides { before: None, after: Some(fence.code) }),
            Some("tenet:change") => {
                (Mode::Diff, serde_json::from_str(&fence.code).map_err(ContractProblem::Change)?)
            }
            _ => return Err(ContractProblem::Fence),
        };
        let example = || {
            let mut keys: BTreeMap<_, _> =
                words.map(|it| it.split_once('=')).collect::<Option<_>>()?;
            let name = keys.remove("name").map_or(default_name, str::to_owned);
            let path = keys.remove("path").filter(|path| !path.is_empty())?.to_owned();
            let expect = match keys.remove("expect")? {
                "pass" => FileStatus::Pass,
                "fail" => FileStatus::Fail,
                "not_applicable" => FileStatus::NotApplicable,
                "uncertain" => FileStatus::Uncertain,
                _ => return None,
            };
            keys.is_empty().then_some(Self { name, path, expect, mode, sides })
        };
        example().ok_or(ContractProblem::Fence)
    }
}
