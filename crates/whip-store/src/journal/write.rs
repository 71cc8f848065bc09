use whip_ir::limits::MIB;
use whip_ir::{Digest, EffectId, InstanceId, Timestamp, Value};

use super::{Journal, ROWS_PER_INSTANCE};
use crate::{Access, Param, StoreError, params};

/// The smallest limit on a row among the databases that we run on is 2 MB.
const ROW_BYTES: usize = MIB;

/// In the order that a commit runs them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Statement {
    Program,
    Instance,
    Append,
    Status,
    Absorb,
    Ask,
    CloseQuestion,
    Paid,
    Owe,
    Post,
    Reply,
    Discard,
    Release,
}

impl Statement {
    fn sql(self) -> &'static str {
        match self {
            Self::Program => "INSERT INTO programs VALUES ($1, $2) ON CONFLICT DO NOTHING",
            Self::Instance => {
                "INSERT INTO instances
                   (id, root, workflow, version, epoch, status, start_key, created_at, owner, input)
                 VALUES ($1, $2, $3, $4, 0, $5, $6, $7, $8, $9)"
            }
            Self::Append => {
                "INSERT INTO journal
                 VALUES ((SELECT ordinal FROM instances WHERE id = $1) * $2 + $3, $4, $5, $6, $7)"
            }
            Self::Status => "UPDATE instances SET status = $2 WHERE id = $1",
            Self::Absorb => {
                "INSERT INTO absorbed VALUES ((SELECT ordinal FROM instances WHERE id = $1), $2, $3)"
            }
            Self::Ask => {
                "INSERT INTO questions (instance, effect, asked_at, input) VALUES ($1, $2, $3, $4)
                 ON CONFLICT DO NOTHING"
            }
            Self::CloseQuestion => "DELETE FROM questions WHERE instance = $1 AND effect = $2",
            Self::Paid => "DELETE FROM owed WHERE instance = $1",
            Self::Owe => "INSERT INTO owed VALUES ($1) ON CONFLICT DO NOTHING",
            Self::Post => "INSERT INTO mailbox (id, root, sender, request) VALUES ($1, $2, $3, $4)",
            Self::Reply => "UPDATE mailbox SET reply = $2 WHERE id = $1",
            Self::Discard => "DELETE FROM mailbox WHERE id = $1",
            Self::Release => {
                "UPDATE instances SET owner = NULL, wake_at = $3 WHERE id = $1 AND owner = $2"
            }
        }
    }
}

pub struct NewInstance<'a> {
    pub id: InstanceId,
    /// None for a root.
    pub root: Option<InstanceId>,
    pub workflow: &'a str,
    pub version: Digest,
    pub status: &'static str,
    pub start_key: Option<Digest>,
    pub created_at: Timestamp,
    pub owner: Option<&'a str>,
    pub input: &'a Value,
}

/// What one commit writes.
#[derive(Default)]
pub struct Writes<'a>(std::collections::BTreeMap<Statement, Vec<Vec<Param<'a>>>>);

impl<'a> Writes<'a> {
    pub fn program(&mut self, version: Digest, bundle: Vec<u8>) {
        self.push(Statement::Program, params![version, bundle]);
    }

    pub fn instance(&mut self, new: &NewInstance<'_>) {
        let row = params![
            new.id,
            new.root,
            new.workflow.to_owned(),
            new.version,
            new.status,
            new.start_key,
            new.created_at,
            new.owner.map(str::to_owned),
            new.input.to_string(),
        ];
        self.push(Statement::Instance, row);
    }

    /// Appends one commit's events at the row that the writer expects to be next. If it is not,
    /// the whole commit is refused. Returns the row after them.
    pub fn append(
        &mut self,
        instance: InstanceId,
        mut row: u64,
        at: Timestamp,
        events: &[u8],
    ) -> u64 {
        let mut chunks = events.chunks(ROW_BYTES).peekable();
        while let Some(chunk) = chunks.next() {
            let (continued, checksum) =
                (chunks.peek().is_some(), i64::from(crc32fast::hash(chunk)));
            let values =
                params![instance, ROWS_PER_INSTANCE, row, at, continued, checksum, chunk.to_vec()];
            self.push(Statement::Append, values);
            row += 1;
        }
        row
    }

    pub fn status(&mut self, instance: InstanceId, status: &'static str) {
        self.push(Statement::Status, params![instance, status]);
    }

    pub fn absorb(&mut self, instance: InstanceId, key: Digest, sequence: u64) {
        self.push(Statement::Absorb, params![instance, key, sequence]);
    }

    pub fn ask(&mut self, instance: InstanceId, effect: EffectId, at: Timestamp, input: &Value) {
        self.push(Statement::Ask, params![instance, effect.0, at, input.to_string()]);
    }

    pub fn close_question(&mut self, instance: InstanceId, effect: EffectId) {
        self.push(Statement::CloseQuestion, params![instance, effect.0]);
    }

    pub fn owe(&mut self, instance: InstanceId) {
        self.push(Statement::Owe, params![instance]);
    }

    pub fn paid(&mut self, instance: InstanceId) {
        self.push(Statement::Paid, params![instance]);
    }

    pub fn post(&mut self, id: &str, root: InstanceId, sender: &str, request: Vec<u8>) {
        self.push(Statement::Post, params![id.to_owned(), root, sender.to_owned(), request]);
    }

    pub fn reply(&mut self, id: &str, reply: Vec<u8>) {
        self.push(Statement::Reply, params![id.to_owned(), reply]);
    }

    pub fn discard(&mut self, id: &str) {
        self.push(Statement::Discard, params![id.to_owned()]);
    }

    pub fn release(&mut self, root: InstanceId, owner: &str, wake_at: Option<Timestamp>) {
        self.push(Statement::Release, params![root, owner.to_owned(), wake_at]);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn push<const N: usize>(&mut self, statement: Statement, row: [Param<'a>; N]) {
        self.0.entry(statement).or_default().push(row.into());
    }

    pub(super) fn into_batch(self) -> Vec<(&'static str, Vec<Vec<Param<'a>>>)> {
        self.0.into_iter().map(|(statement, rows)| (statement.sql(), rows)).collect()
    }
}

impl Journal {
    /// Takes each tree that still has the owner it was seen with. Returns those that it took.
    pub fn claim(
        &mut self,
        trees: &[(InstanceId, Option<&str>)],
        worker: &str,
    ) -> Result<Vec<InstanceId>, StoreError> {
        let claim = "UPDATE instances SET owner = $3, wake_at = NULL
                     WHERE id = $1 AND coalesce(owner, '') = $2";
        self.writer()?.transaction(Access::Write, |sql| {
            let mut taken = Vec::new();
            for (root, seen) in trees {
                let changed = sql.execute(claim, &params![*root, seen.unwrap_or(""), worker])?;
                taken.extend((changed == 1).then_some(root));
            }
            Ok(taken)
        })
    }
}
