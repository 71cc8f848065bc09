//! What a package gives, at run time, to the programs that import it.

use whip_ir::{CapabilityBinding, Imported, PackageProfile, Text, Value};

use super::{Enforcement, Package, Validation};

impl Package {
    /// Of two packages that declare one thing, the first to register keeps it.
    pub fn register(&self, imported: &mut Imported) {
        let manifest = &self.manifest;
        let validated =
            manifest.contracts().filter(|it| it.validation == Validation::RuntimeBoundary);
        imported.validated.extend(validated.map(|contract| Text::from(&contract.id)));
        for profile in &manifest.profiles {
            imported.profiles.entry(Text::from(&profile.name)).or_insert_with(|| PackageProfile {
                allowed: profile.allowed_capabilities.iter().map(Text::from).collect(),
                enforcement: match profile.enforcement_mode {
                    None | Some(Enforcement::Enforce) => whip_ir::Enforcement::Enforce,
                    Some(Enforcement::Warn) => whip_ir::Enforcement::Warn,
                    Some(Enforcement::Off) => whip_ir::Enforcement::Off,
                },
            });
        }
        for binding in &manifest.bindings {
            let provider = (manifest.providers.iter()).find(|it| {
                it.capability == binding.capability && it.provider_kind == binding.provider
            });
            let configs =
                provider.and_then(|it| it.config.as_ref()).into_iter().chain(&binding.config);
            let config = configs.fold(Value::Object(Default::default()), |all, it| all.merge(it));
            imported.bindings.push(CapabilityBinding {
                capability: Text::from(&binding.capability),
                provider: Text::from(&binding.provider),
                program_id: binding.program_id.as_ref().map(Text::from),
                config,
            });
        }
    }

    /// The name under which a policy governs calls of one of its tools.
    pub fn tool_resource(&self, tool: &str) -> Text {
        whip_ir::text!("invoke:{}/{tool}", self.manifest.package_id)
    }
}
