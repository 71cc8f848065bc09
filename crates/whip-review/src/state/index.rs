//! Where things are in the log, so that no command reads its whole history.
//!
//! This is a cache. It is built again whenever anything but a [`super::Log`] has touched the log.

use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Params, Result, params};

use super::{Assessed, Record, Revision};
use crate::{Mode, Scope, path};

const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS stamp (stamp TEXT NOT NULL, length INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS revisions (rev INTEGER PRIMARY KEY, base TEXT NOT NULL, position INTEGER NOT NULL);
    CREATE INDEX IF NOT EXISTS by_base ON revisions (base, rev);
    CREATE TABLE IF NOT EXISTS entries (
        is_record INTEGER, contract TEXT, input TEXT, position INTEGER,
        whole TEXT, -- The contract's hash, if this assesses all of its files in full.
        PRIMARY KEY (is_record, contract, input, position)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS standing (
        base TEXT, contract TEXT, rev INTEGER, paths TEXT NOT NULL,
        PRIMARY KEY (base, contract, rev)
    ) WITHOUT ROWID;";

/// The byte at which a line starts.
pub(super) type Position = i64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Assessment,
    Record,
}

pub(super) struct Index(Connection);

impl Index {
    /// One that is damaged is replaced, and with nowhere to write it lives in memory.
    pub(super) fn open(file: &Path) -> Result<Self> {
        let prepare = |connection: Result<Connection>| {
            let index = Self(connection?);
            index.0.execute_batch(TABLES).and_then(|()| index.stamp()).map(|_| index)
        };
        prepare(Connection::open(file))
            .or_else(|error| {
                std::fs::remove_file(file).map_or(Err(error), |()| prepare(Connection::open(file)))
            })
            .or_else(|_| prepare(Connection::open_in_memory()))
    }

    /// What the log's file was like when this last matched it, and where its last line ends.
    pub(super) fn stamp(&self) -> Result<Option<(String, Position)>> {
        self.0.query_row("SELECT stamp, length FROM stamp", [], |row| row.try_into()).optional()
    }

    /// Opens a change. Dropping the index before [`Self::commit`] undoes it.
    pub(super) fn begin(&self, from_nothing: bool) -> Result<()> {
        let clear = "DELETE FROM revisions; DELETE FROM entries; DELETE FROM standing;";
        self.0.execute_batch("BEGIN; DELETE FROM stamp;")?;
        if from_nothing { self.0.execute_batch(clear) } else { Ok(()) }
    }

    pub(super) fn commit(&self, stamp: &str, length: Position) -> Result<()> {
        self.run("INSERT INTO stamp VALUES (?, ?)", params![stamp, length])?;
        self.0.execute_batch("COMMIT")
    }

    pub(super) fn add_revision(&self, revision: &Revision, position: Position) -> Result<()> {
        let base = revision.base_oid.as_deref().unwrap_or_default();
        self.run(
            "INSERT INTO revisions VALUES (?, ?, ?)",
            params![revision.rev as i64, base, position],
        )
    }

    /// Its row replaces those whose paths it covers.
    pub(super) fn add_assessment(&self, assessed: &Assessed, position: Position) -> Result<()> {
        let Assessed { revision, assessment } = assessed;
        let (contract, base) =
            (&assessment.contract, revision.base_oid.as_deref().unwrap_or_default());
        let is_whole = assessment.scope == Scope::FullContract;
        let whole = (is_whole && revision.mode == Mode::Full).then_some(&assessment.contract_hash);
        self.run(
            "INSERT INTO entries VALUES (0, ?, ?, ?, ?)",
            params![contract, assessment.input, position, whole],
        )?;
        let rows = "SELECT rev, paths FROM standing WHERE base = ? AND contract = ?";
        for (rev, paths) in self.all::<(i64, String)>(rows, params![base, contract])? {
            if is_whole
                || paths.split('\0').all(|earlier| path::is_in_any(&revision.paths, earlier))
            {
                let delete = "DELETE FROM standing WHERE base = ? AND contract = ? AND rev = ?";
                self.run(delete, params![base, contract, rev])?;
            }
        }
        let row = params![base, contract, revision.rev as i64, revision.paths.join("\0")];
        self.run("INSERT OR REPLACE INTO standing VALUES (?, ?, ?, ?)", row)
    }

    pub(super) fn add_record(&self, record: &Record, position: Position) -> Result<()> {
        self.run(
            "INSERT INTO entries VALUES (1, ?, ?, ?, NULL)",
            params![record.contract, record.input, position],
        )
    }

    pub(super) fn revision(&self, rev: u64) -> Result<Option<Position>> {
        self.one("SELECT max(position) FROM revisions WHERE rev = ?", [rev as i64])
    }

    pub(super) fn last_revision(&self) -> Result<Option<u64>> {
        Ok(self.one("SELECT max(rev) FROM revisions", [])?.map(i64::unsigned_abs))
    }

    pub(super) fn last_revision_against(&self, base: &str) -> Result<Option<u64>> {
        Ok(self
            .one("SELECT max(rev) FROM revisions WHERE base = ?", [base])?
            .map(i64::unsigned_abs))
    }

    /// The revisions whose rows stand for a contract in a review, oldest first.
    pub(super) fn standing(&self, base: Option<&str>, contract: &str) -> Result<Vec<u64>> {
        let query = "SELECT rev FROM standing WHERE base = ? AND contract = ? ORDER BY rev";
        let revs = self.all::<(i64,)>(query, [base.unwrap_or_default(), contract])?;
        Ok(revs.into_iter().map(|(rev,)| rev.unsigned_abs()).collect())
    }

    pub(super) fn latest(
        &self,
        kind: Kind,
        contract: &str,
        input: &str,
    ) -> Result<Option<Position>> {
        let query =
            "SELECT max(position) FROM entries WHERE is_record = ? AND contract = ? AND input = ?";
        self.one(query, params![kind == Kind::Record, contract, input])
    }

    pub(super) fn latest_whole(&self, contract: &str, hash: &str) -> Result<Option<Position>> {
        let query =
            "SELECT max(position) FROM entries WHERE is_record = 0 AND contract = ? AND whole = ?";
        self.one(query, [contract, hash])
    }

    /// Each with its input, oldest first.
    pub(super) fn history(&self, kind: Kind, contract: &str) -> Result<Vec<(Position, String)>> {
        let query = "SELECT position, input FROM entries WHERE is_record = ? AND contract = ? ORDER BY position";
        self.all(query, params![kind == Kind::Record, contract])
    }

    fn run(&self, statement: &str, params: impl Params) -> Result<()> {
        self.0.prepare_cached(statement)?.execute(params).map(drop)
    }

    fn one(&self, query: &str, params: impl Params) -> Result<Option<i64>> {
        self.0.prepare_cached(query)?.query_row(params, |row| row.get(0))
    }

    fn all<T>(&self, query: &str, params: impl Params) -> Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
    {
        self.0.prepare_cached(query)?.query_map(params, |row| row.try_into())?.collect()
    }
}
