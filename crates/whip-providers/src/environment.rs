use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::sync::Arc;

/// The variables that `whip` was started with. It has no `Debug`, as it holds keys.
#[derive(Clone, Default)]
pub struct Environment {
    pub(crate) variables: Arc<BTreeMap<OsString, OsString>>,
    pub(crate) hidden: Vec<OsString>,
}

impl Environment {
    pub fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self { variables: Arc::new(variables.into_iter().collect()), hidden: Vec::new() }
    }

    /// Keeps further variables from children, such as those that a configuration names as keys.
    #[must_use]
    pub fn hiding(mut self, names: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.hidden.extend(names.into_iter().map(Into::into));
        self
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// The variable, if it is set to some Unicode text.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.to_str().filter(|value| !value.is_empty())
    }
}
