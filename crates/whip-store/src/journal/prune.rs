use whip_ir::{InstanceId, Timestamp};

use super::{Journal, ROWS_PER_INSTANCE, UPDATED_AT};
use crate::{Access, Sql, StoreError, params};

/// How many trees go in one transaction, so that workers can commit in between.
const TREES_AT_ONCE: usize = 500;

/// What holds an instance's rows, given its ordinal (`$1`), its id (`$2`) and the rows it may have.
const DELETES: [&str; 6] = [
    "DELETE FROM journal WHERE position >= $1 * $3 AND position < ($1 + 1) * $3",
    "DELETE FROM absorbed WHERE instance = $1",
    "DELETE FROM attachments WHERE instance = $1",
    "DELETE FROM questions WHERE instance = $2",
    "DELETE FROM mailbox WHERE root = $2",
    "DELETE FROM instances WHERE ordinal = $1",
];

impl Journal {
    /// Deletes instances that have no children, and that no live worker runs.
    pub fn delete(&mut self, instances: &[InstanceId]) -> Result<(), StoreError> {
        let delete = |sql: &mut dyn Sql, id: InstanceId| {
            let query = "SELECT ordinal FROM instances WHERE id = $1";
            let found: Vec<u64> = sql.all(query, &params![id], |row| row.get(0))?;
            found.into_iter().try_for_each(|ordinal| delete_rows(sql, ordinal, id))
        };
        self.writer()?
            .transaction(Access::Write, |sql| instances.iter().try_for_each(|id| delete(sql, *id)))
    }

    /// Deletes the trees whose roots had ended by some time, unless this is a dry run. Returns
    /// their instances.
    pub fn prune(
        &mut self,
        ended_by: Timestamp,
        dry_run: bool,
    ) -> Result<Vec<InstanceId>, StoreError> {
        let is_old = format!("status NOT IN ('running', 'paused') AND {UPDATED_AT} <= $1");
        let roots =
            format!("SELECT id FROM instances WHERE root IS NULL AND {is_old} ORDER BY ordinal");
        let roots: Vec<InstanceId> = self.select(&roots, &params![ended_by], |row| row.get(0))?;
        // Asked again inside the transaction, since a retry may have reopened the root.
        let members = format!(
            "SELECT ordinal, id FROM instances WHERE (id = $2 OR root = $2)
             AND EXISTS (SELECT 1 FROM instances WHERE id = $2 AND {is_old}) ORDER BY ordinal"
        );
        let mut pruned = Vec::new();
        let mut prune = |sql: &mut dyn Sql, root: InstanceId| {
            let read = |row: crate::Row<'_>| Ok((row.get::<u64>(0)?, row.get::<InstanceId>(1)?));
            for (ordinal, id) in sql.all(&members, &params![ended_by, root], read)? {
                if !dry_run {
                    delete_rows(sql, ordinal, id)?;
                }
                pruned.push(id);
            }
            Ok::<_, StoreError>(())
        };
        let access = if dry_run { Access::Read } else { Access::Write };
        for roots in roots.chunks(TREES_AT_ONCE) {
            self.writer()?
                .transaction(access, |sql| roots.iter().try_for_each(|root| prune(sql, *root)))?;
        }
        if !dry_run && !pruned.is_empty() {
            self.writer()?.shrink()?;
        }
        Ok(pruned)
    }
}

fn delete_rows(sql: &mut dyn Sql, ordinal: u64, id: InstanceId) -> Result<(), StoreError> {
    let params = params![ordinal, id, ROWS_PER_INSTANCE];
    DELETES.iter().try_for_each(|delete| sql.execute(delete, &params).map(drop))
}
