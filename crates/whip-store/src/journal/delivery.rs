use whip_ir::Digest;

/// How much of a delivery's own name leads its key, and how much of its digest follows.
const NAME_BYTES: usize = 32;
const DIGEST_BYTES: usize = 16;

/// What tells an input from a repeat of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Delivery {
    /// Names that count up, or start with a time, sort together. So a batch of them writes a few
    /// pages of the index however large that is, where digests would write one each.
    pub(super) key: Vec<u8>,
    /// The whole key in a store of format 1.
    pub(super) digest: Digest,
}

impl Delivery {
    /// `name` is unique among those of one kind from one place.
    pub fn new(kind: &str, place: &str, name: &str) -> Self {
        let digest = Digest::of_parts([kind, place, name]);
        let length = u8::try_from(name.len()).unwrap_or(u8::MAX);
        let key = [length].into_iter().chain(name.bytes().take(NAME_BYTES));
        Self { key: key.chain(digest.0.into_iter().take(DIGEST_BYTES)).collect(), digest }
    }
}
