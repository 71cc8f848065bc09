//! The change feed through which instances learn what is ready.

use whip_ir::{IssueChange, ReadyIssue, Timestamp};
use whip_store::{Sql, StoreError, params};

use super::event::ReleaseReason;
use super::table::{Stored, alias, last_change, select_issues};
use crate::{Database, Workspace};

impl Workspace {
    /// When the next claim after `now` runs out, which may make its issue ready.
    pub fn next_claim_expiry(&mut self, now: Timestamp) -> Result<Option<Timestamp>, StoreError> {
        let query = "SELECT min(claim_expires_at) FROM issues WHERE claim_expires_at > $1";
        self.read(Database::Tracker, |sql| {
            Ok(sql.one(query, &params![now], |row| row.get(0))?.flatten())
        })
    }

    /// The issues of a queue that changed after the position `since`, oldest issue first, and the
    /// position to ask from next time. From 0 it gives what is ready now.
    pub fn ready_changes(
        &mut self,
        queue: &str,
        since: u64,
        now: Timestamp,
    ) -> Result<(u64, Vec<IssueChange>), StoreError> {
        let expired = select_issues!("WHERE queue = $1 AND claim_expires_at <= $2");
        let expired = |sql: &mut dyn Sql| sql.all(expired, &params![queue, now], Stored::read);
        self.drop_claims(expired, ReleaseReason::Expired, now)?;
        let params = params![queue, since];
        let (query, params) = match since {
            0 => (
                select_issues!("WHERE queue = $1 AND available = 1 AND holder IS NULL"),
                &params[..1],
            ),
            _ => (select_issues!("WHERE queue = $1 AND changed > $2"), &params[..]),
        };
        self.read(Database::Tracker, |sql| {
            let mut changes = sql.all(query, params, |row| {
                Stored::read(row).map(|stored| (stored.number, stored.as_change(now)))
            })?;
            changes.sort_by_key(|(number, _)| *number);
            Ok((last_change(sql, queue)?, changes.into_iter().map(|(_, change)| change).collect()))
        })
    }
}

impl Stored {
    fn as_change(&self, now: Timestamp) -> IssueChange {
        let released_by = self.released_by;
        let ready = self.ready_since.map(|since| ReadyIssue {
            item: self.work_item(now),
            since,
            released_by,
        });
        IssueChange { id: alias(self.number), ready, closed: !self.state.is_open() }
    }
}
