//! Which worker has which tree, and which trees need one.

use whip_ir::{InstanceId, Text, Timestamp};

use super::Journal;
use crate::{Access, StoreError, params};

impl Journal {
    /// The root of an instance's tree, and that tree's owner.
    pub fn tree_of(
        &mut self,
        id: InstanceId,
    ) -> Result<Option<(InstanceId, Option<Text>)>, StoreError> {
        let query = "SELECT top.id, top.owner FROM instances AS own
                     JOIN instances AS top ON top.id = coalesce(own.root, own.id) WHERE own.id = $1";
        Ok(self.select(query, &params![id], |row| Ok((row.get(0)?, row.get(1)?)))?.pop())
    }

    /// Takes a tree if it still has the owner that it was seen with.
    pub fn claim(
        &mut self,
        root: InstanceId,
        seen: Option<&str>,
        worker: &str,
    ) -> Result<(), StoreError> {
        let claim = "UPDATE instances SET owner = $3, wake_at = NULL
                     WHERE id = $1 AND coalesce(owner, '') = $2";
        let row = params![root, seen.unwrap_or(""), worker];
        self.writer()?.write(&[(claim, vec![row.into()])])
    }

    /// Takes the trees that are most overdue, and returns them oldest first.
    pub fn claim_due(
        &mut self,
        now: Timestamp,
        limit: u64,
        worker: &str,
    ) -> Result<Vec<InstanceId>, StoreError> {
        let claim = "UPDATE instances SET owner = $3, wake_at = NULL
                     WHERE owner IS NULL AND ordinal IN (
                       SELECT ordinal FROM instances WHERE wake_at <= $1 ORDER BY wake_at LIMIT $2)
                     RETURNING ordinal, id";
        let mut taken: Vec<(u64, InstanceId)> =
            self.writer()?.transaction(Access::Write, |sql| {
                sql.all(claim, &params![now, limit, worker], |row| Ok((row.get(0)?, row.get(1)?)))
            })?;
        taken.sort_unstable();
        Ok(taken.into_iter().map(|(_, id)| id).collect())
    }

    /// When a tree with no owner next needs one.
    pub fn next_wake(&mut self) -> Result<Option<Timestamp>, StoreError> {
        let query =
            "SELECT wake_at FROM instances WHERE wake_at IS NOT NULL ORDER BY wake_at LIMIT 1";
        Ok(self.select(query, &[], |row| row.get(0))?.pop())
    }

    /// The workers that own something. Each costs one step through an index, however much it owns.
    pub fn owners(&mut self) -> Result<Vec<Text>, StoreError> {
        let query = "SELECT owner FROM instances WHERE owner > $1 ORDER BY owner LIMIT 1";
        let mut owners: Vec<Text> = Vec::new();
        while let Some(next) = self
            .select(query, &params![owners.last().map_or("", Text::as_str)], |row| row.get(0))?
            .pop()
        {
            owners.push(next);
        }
        Ok(owners)
    }

    /// Frees all the trees of a worker, as needing another at once.
    pub fn disown(&mut self, worker: &str, now: Timestamp) -> Result<(), StoreError> {
        let disown = "UPDATE instances SET owner = NULL, wake_at = $2 WHERE owner = $1";
        self.writer()?.write(&[(disown, vec![params![worker, now].into()])])
    }

    pub fn owned_by(&mut self, worker: &str) -> Result<Vec<InstanceId>, StoreError> {
        self.select("SELECT id FROM instances WHERE owner = $1", &params![worker], |row| row.get(0))
    }
}
