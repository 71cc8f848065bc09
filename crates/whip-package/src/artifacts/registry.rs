//! The libraries that a program uses, and the contract of each kind of effect that it requests.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use whip_ir::{EffectKind, Expr, Program, Request, Text, text};

use crate::manifest::Construct;
use crate::{Imports, Package};

const STANDARD_VERSION: &str = "v0";

/// The capability that a request calls, if it is a `capability.call`.
pub(super) fn capability(request: &Request) -> Option<&Text> {
    match &request.target {
        Some(Expr::Constant(name)) if request.kind.name() == EffectKind::Call.name() => {
            name.as_text()
        }
        _ => None,
    }
}

pub(super) fn registry(program: Option<&Program>, imports: &Imports) -> Json {
    let requests = program.iter().flat_map(|it| it.workflows.values());
    let requests = requests.flat_map(|it| it.rules.values()).flat_map(|it| it.requests.values());
    let id = |request: &Request| capability(request).cloned().unwrap_or(request.kind.name().into());
    let used: BTreeMap<Text, EffectKind> = requests.map(|it| (id(it), it.kind)).collect();
    let (mut libraries, mut forms, mut contracts) = (BTreeMap::new(), Vec::new(), Vec::new());
    for name in imports.names.iter().filter(|it| !imports.packages().any(|p| p.name() == *it)) {
        let version = if name.starts_with("std.") { STANDARD_VERSION } else { "unlocked" };
        libraries.insert(name.clone(), Text::from(version));
    }
    for (id, kind) in &used {
        let Some((library, form)) = standard(*kind) else { continue };
        let library = text!("std.{library}");
        let required = Vec::from_iter((id != kind.name()).then_some(id));
        contracts.push(json!({
            "id": id, "library_id": library, "version": STANDARD_VERSION, "effect_kind": kind.name(),
            "source_forms": [form], "required_capabilities": required, "provider_kinds": [],
            "input_schema": null, "output_schema": null, "validation": "runtime_boundary",
        }));
        libraries.insert(library, STANDARD_VERSION.into());
    }
    for Package { manifest, .. } in imports.packages() {
        for library in &manifest.libraries {
            let version = library.version.as_ref().unwrap_or(&manifest.version);
            let owned = |mut entry: Json| {
                (entry["library_id"], entry["version"]) = (json!(library.id), json!(version));
                entry
            };
            let all = library.effect_contracts.iter();
            let called = all.filter(|it| program.is_none() || used.contains_key(&it.id));
            contracts.extend(called.map(|contract| owned(json!(contract))));
            forms.extend(library.constructs.iter().map(form).map(owned));
            libraries.insert(library.id.clone(), version.clone());
        }
    }
    let library = |(id, version): (Text, Text)| json!({ "id": id, "version": version, "standard": id.starts_with("std.") });
    json!({
        "schema": "whipplescript.contract_registry.v0",
        "libraries": Json::from_iter(libraries.into_iter().map(library)),
        "declaration_forms": forms, "effect_contracts": contracts, "diagnostics": [],
    })
}

fn form(construct: &Construct) -> Json {
    json!({
        "id": construct.id, "construct_family": construct.construct_family,
        "keyword": construct.keyword, "scope": construct.scope(), "fields": construct.fields,
        "lowering_target": construct.lowering(), "target_capability": construct.target_capability,
    })
}

/// The standard library that owns a kind of effect, and the word that requests it.
fn standard(kind: EffectKind) -> Option<(&'static str, &'static str)> {
    use EffectKind::*;
    Some(match kind {
        Tell => ("agent", "tell"),
        Ask => ("human", "askHuman"),
        Coerce => ("coercion", "coerce"),
        Exec => ("script", "exec"),
        Call => return None,
        Invoke => ("workflow", "invoke"),
        Timer => ("time", "timer"),
        FileIssue => ("tracker", "file"),
        Claim => ("tracker", "claim"),
        ReleaseIssue => ("tracker", "release"),
        Finish => ("tracker", "finish"),
        RenewClaim => ("tracker", "renew"),
        Acquire => ("coord", "acquire"),
        ReleaseLease => ("coord", "release"),
        RenewLease => ("coord", "renew"),
        Consume => ("coord", "consume"),
        Append => ("coord", "append"),
        Signal => ("ingress", "emit"),
        Send => ("messaging", "send"),
        Read => ("files", "read"),
        Write => ("files", "write"),
        Import => ("files", "import"),
        Export => ("files", "export"),
        Recall => ("memory", "recall"),
        Learn => ("memory", "learn"),
        Curate => ("memory", "curate"),
    })
}
