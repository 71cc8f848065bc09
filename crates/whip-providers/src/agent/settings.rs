//! The settings of the agent loop and its tools.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use whip_ir::Program;

use super::skills::Shelf;
use super::tools::WebSettings;
use crate::Sidecars;
use crate::files::Volume;
use crate::model::{SettingsError, Variables};

const MAX_STEPS: u32 = 16;

#[derive(Clone)]
pub(crate) struct AgentSettings {
    /// An absolute path.
    pub(crate) workspace: PathBuf,
    pub(super) volume: Volume,
    pub(crate) web: WebSettings,
    pub(super) max_steps: u32,
    pub(super) tracker: Option<String>,
    pub(super) context_files: bool,
    pub(super) global_context: Option<PathBuf>,
    pub(super) skills: Shelf,
    #[cfg(not(target_family = "wasm"))]
    pub(super) mcp: Option<crate::mcp::Registry>,
    pub(super) tools: Vec<Arc<Program>>,
    /// The file that the scripted model reads.
    pub(super) scripted_read: Option<String>,
    /// The databases and key files of `whip` itself, which no grant reaches.
    pub(super) private: Vec<PathBuf>,
}

/// Where agents work.
pub(crate) struct Site {
    pub(crate) workspace: PathBuf,
    pub(crate) volume: Volume,
    pub(crate) skills: Shelf,
}

impl Site {
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn on_disk(
        variables: &Variables,
        store: Option<&Path>,
    ) -> Result<Self, SettingsError> {
        let workspace = variables.path("HARNESS_WORKSPACE").unwrap_or_else(|| ".".into());
        let workspace = workspace.canonicalize().map_err(|cause| SettingsError::Invalid {
            name: "WHIPPLESCRIPT_HARNESS_WORKSPACE".to_owned(),
            problem: format!("cannot open `{}`: {cause}", workspace.display()),
        })?;
        let skills = store
            .map_or(Shelf::Given(Vec::new()), |it| Shelf::Installed(super::Skills::beside(it)));
        Ok(Self { workspace, volume: Volume::disk(), skills })
    }
}

impl AgentSettings {
    pub(crate) fn read(
        variables: &Variables,
        site: Site,
        store: Option<&Path>,
        tools: Vec<Arc<Program>>,
    ) -> Result<Self, SettingsError> {
        let Site { workspace, volume, skills } = site;
        let named = [
            "ITEMS_STORE",
            "COORDINATION_STORE",
            "MEMORY_STORE",
            "PROVIDER_PROFILES",
            "MCP_CONFIG",
        ];
        let configured =
            ["auth.json", "mcp.json"].map(|name| Some(variables.config_folder()?.join(name)));
        let stores =
            [store.map(Path::to_owned), store.and_then(|store| Sidecars::beside(store).memory())];
        let private =
            named.map(|suffix| variables.path(suffix)).into_iter().chain(configured).chain(stores);
        let scripted_read =
            variables.text("OWNED_FIXTURE_TOOL").and_then(|tool| tool.strip_prefix("read:"));
        Ok(Self {
            workspace,
            volume,
            web: WebSettings::read(variables)?,
            max_steps: variables.parse("HARNESS_MAX_STEPS")?.map_or(MAX_STEPS, NonZeroU32::get),
            tracker: variables.text("HARNESS_TRACKER").map(str::to_owned),
            context_files: variables
                .text("NO_CONTEXT_FILES")
                .is_none_or(|off| matches!(off, "0" | "false")),
            global_context: variables.path("GLOBAL_CONTEXT_DIR"),
            skills,
            #[cfg(not(target_family = "wasm"))]
            mcp: crate::mcp::Registry::configured(variables),
            tools,
            scripted_read: scripted_read.map(str::to_owned),
            private: private.flatten().collect(),
        })
    }
}
