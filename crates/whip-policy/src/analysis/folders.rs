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
    let stores = program.workflows.values().flat_map(|workflow| &workflow.file_stores);
    let stores = stores.map(|(name, store)| (name, store.root.as_str()));
    let addresses =
        policy.envelope.resources.keys().filter_map(|it| Some((it, it.strip_prefix("file:")?)));
    let ours = plain(root);
    let overlaps = |theirs: PathBuf| {
        ours.has_root() == theirs.has_root()
            && (ours.starts_with(&theirs) || theirs.starts_with(&ours))
    };
    let mut guarded = stores.chain(addresses).filter(|(name, _)| policy.label(name).guards());
    guarded.find(|(_, folder)| overlaps(plain(folder))).map(|(name, _)| name)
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
