use whip_ir::Text;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    #[error("`{place}` is not a whip store, so it was left as it is")]
    Foreign { place: Text },
    #[error(
        "`{place}` has format {found}, and this whip reads up to {supported}; upgrade whip to open it"
    )]
    Newer { place: Text, found: usize, supported: usize },
    #[error("the store is damaged: {0}")]
    Damaged(Text),
    #[error("another worker wrote the same record first")]
    Conflict,
    #[error("cannot use `{place}`: {cause}")]
    Unavailable { place: Text, cause: Text },
}
