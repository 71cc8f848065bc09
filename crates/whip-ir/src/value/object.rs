use std::sync::Arc;

use crate::{Text, Value};

/// Members in name order. Absent and null are the same, so no member is null.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Object(Arc<[(Text, Value)]>);

impl Object {
    pub fn get(&self, name: &str) -> Option<&Value> {
        let index = self.0.binary_search_by(|(member, _)| member.as_str().cmp(name)).ok()?;
        Some(&self.0[index].1)
    }

    pub fn members(&self) -> &[(Text, Value)] {
        &self.0
    }
}

/// Of two members with one name, the later wins.
impl FromIterator<(Text, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (Text, Value)>>(members: I) -> Self {
        let mut members: Vec<_> = members.into_iter().collect();
        if !members.is_sorted_by(|a, b| a.0 < b.0) {
            members.sort_by(|a, b| a.0.cmp(&b.0));
            members.dedup_by(|later, kept| {
                let is_repeat = later.0 == kept.0;
                if is_repeat {
                    std::mem::swap(later, kept);
                }
                is_repeat
            });
        }
        members.retain(|(_, value)| !value.is_null());
        Self(members.into())
    }
}
