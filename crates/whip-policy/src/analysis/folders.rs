//! A grant binds a store's name, so a second name for the same files would go around it.

use std::path::{Component, Path, PathBuf};

use whip_ir::{Program, Text};

use crate::Policy;

/// A guarded store, or `file:` address, whose folder holds this one or lies within it.
pub(super) fn guarded_overlap<'a>(
    program: &'a Program,
    policy: &'a Policy,
    root: &str,
) -> Option<&'a Text> {
    let ours = plain(root);
    let overlaps = |theirs: PathBuf| holds(&ours, &theirs) || holds(&theirs, &ours);
    let mut guarded =
        stores(program).chain(addresses(policy)).filter(|(name, _)| policy.label(name).guards());
    guarded.find(|(_, folder)| overlaps(plain(folder))).map(|(name, _)| name)
}

/// The governed stores within this one's folder whose files an effect can reach: at `path` if
/// that is known, and else through `globs`. A known path may also lie under a `file:` address.
pub(super) fn reached_within(
    program: &Program,
    policy: &Policy,
    root: &str,
    path: Option<&str>,
    globs: Option<&[Text]>,
) -> Vec<Text> {
    let (own, at) = (plain(root), |path: &str| plain(&format!("{root}/{path}")));
    let folder_of = |glob: &Text| {
        let parts = glob.split('/').take_while(|part| !part.contains(['*', '?', '[', '{']));
        at(&Vec::from_iter(parts).join("/"))
    };
    let places = match (path, globs) {
        (Some(path), _) => vec![at(path)],
        (None, Some(globs)) => globs.iter().map(folder_of).collect(),
        (None, None) => vec![own.clone()],
    };
    let is_reached = |inner: PathBuf| {
        inner != own
            && holds(&own, &inner)
            && places.iter().any(|it| holds(it, &inner) || holds(&inner, it))
    };
    let inner = stores(program).chain(addresses(policy).filter(|_| path.is_some()));
    let reached = inner.filter(|(name, folder)| policy.governs(name) && is_reached(plain(folder)));
    reached.map(|(name, _)| name.clone()).collect()
}

fn stores(program: &Program) -> impl Iterator<Item = (&Text, &str)> {
    let stores = program.workflows.values().flat_map(|workflow| &workflow.file_stores);
    stores.map(|(name, store)| (name, store.root.as_str()))
}

fn addresses(policy: &Policy) -> impl Iterator<Item = (&Text, &str)> {
    policy.envelope.resources.keys().filter_map(|it| Some((it, it.strip_prefix("file:")?)))
}

fn holds(outer: &Path, inner: &Path) -> bool {
    outer.has_root() == inner.has_root() && inner.starts_with(outer)
}

/// Without `.`, and without each `..` that can be resolved.
fn plain(folder: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for part in Path::new(folder).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => _ = path.pop(),
            part => path.push(part),
        }
    }
    path
}
