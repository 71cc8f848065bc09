//! What each role is, and who may decide what.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use whip_models::Model;

use crate::document::{Category, EffectType, Limits, Outcome, Severity, Tier};
use crate::schema::Schemas;
use crate::{Code, Error, read_json};

const AUTHORITY: &str = "authority";

pub struct Config {
    pub(crate) folder: PathBuf,
    roles: BTreeMap<String, Role>,
    pub(crate) authority: Authority,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Role {
    /// The GitHub account that it posts as.
    pub actor: String,
    #[serde(default)]
    pub prompt: String,
    pub model: Option<String>,
    pub tier: Option<Tier>,
    #[serde(default)]
    pub limits: Limits,
    pub intents: BTreeMap<String, Vec<EffectType>>,
    pub criteria: Option<BTreeMap<String, Severity>>,
}

#[derive(Deserialize)]
#[serde(tag = "schema", deny_unknown_fields)]
pub(crate) enum Authority {
    #[serde(rename = "authority/1")]
    Written { author_role: String, categories: BTreeMap<Category, Ownership> },
    #[serde(skip)]
    Default,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ownership {
    owner: Option<String>,
    may_accept: Vec<Outcome>,
}

impl Config {
    /// A folder that does not exist holds no roles.
    pub fn load(folder: &Path) -> Result<Self, Error> {
        let mut config =
            Self { folder: folder.into(), roles: BTreeMap::new(), authority: Authority::Default };
        if !folder.try_exists().map_err(Error::at(folder))? {
            return Ok(config);
        }
        for entry in folder.read_dir().map_err(Error::at(folder))? {
            let path = entry.map_err(Error::at(folder))?.path();
            let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
            match name.filter(|name| !name.starts_with('.')) {
                Some(AUTHORITY) => config.authority = read(&path)?,
                Some(name) => _ = config.roles.insert(name.into(), Role::read(&path)?),
                None => {}
            }
        }
        Ok(config)
    }

    pub fn has_role(&self, name: &str) -> bool {
        self.roles.contains_key(name)
    }

    pub(crate) fn role(&self, name: &str) -> Result<&Role, Error> {
        self.roles
            .get(name)
            .ok_or_else(|| Error::NoRole(name.into(), self.folder.display().to_string()))
    }

    pub(crate) fn is_actor(&self, login: &str) -> bool {
        self.roles.values().any(|role| role.actor.eq_ignore_ascii_case(login))
    }
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    T::deserialize(read_json(path)?.map_err(Error::at(path))?).map_err(Error::at(path))
}

impl Role {
    /// Its actor and criteria end up in documents, so they must fit those documents' schemas.
    fn read(path: &Path) -> Result<Self, Error> {
        let role: Self = read(path)?;
        role.model.as_deref().map(str::parse::<Model>).transpose().map_err(Error::at(path))?;
        let schemas = Schemas::built_in();
        let actor = ("finding", "/properties/source/properties/actor", &role.actor);
        let criteria = role.criteria.iter().flat_map(BTreeMap::keys);
        let criteria = criteria.map(|id| ("coverage", "/items/properties/criterion", id));
        for (kind, pointer, word) in criteria.chain([actor]) {
            let node = schemas.get(kind).and_then(|schema| schema.pointer(pointer));
            let faults =
                node.map(|node| schemas.validate_by(kind, node, &json!(word), Code::Setup));
            if let Some(fault) = faults.into_iter().flatten().next() {
                return Err(Error::at(path)(format!("`{word}`: {}", fault.message)));
            }
        }
        Ok(role)
    }
}

impl Authority {
    pub(crate) fn author(&self) -> &str {
        match self {
            Self::Written { author_role, .. } => author_role,
            Self::Default => "dev-lead",
        }
    }

    /// The role that decides Findings of this category.
    pub(crate) fn owner(&self, category: Category) -> Option<&str> {
        match (self, category) {
            (Self::Written { categories, .. }, _) => categories.get(&category)?.owner.as_deref(),
            (Self::Default, Category::Mechanical | Category::Human) => None,
            (Self::Default, _) => Some("pr-review"),
        }
    }

    pub(crate) fn may_accept(&self, category: Category, outcome: Outcome) -> bool {
        match self {
            Self::Written { categories, .. } => {
                categories.get(&category).is_some_and(|it| it.may_accept.contains(&outcome))
            }
            Self::Default => {
                category != Category::Security
                    || matches!(outcome, Outcome::Fixed | Outcome::NotApplicable)
            }
        }
    }
}
