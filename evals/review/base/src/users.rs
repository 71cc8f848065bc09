use crate::db::{Db, Result, Row};

const TABLE: &str = "users";

pub fn by_name(db: &Db, name: &str) -> Result<Vec<Row>> {
    db.query("SELECT id, name FROM users WHERE name = ?", &[&name])
}

pub fn newest(db: &Db, limit: u32) -> Result<Vec<Row>> {
    db.query("SELECT id, name FROM users ORDER BY id DESC LIMIT ?", &[&limit])
}

pub fn search(db: &Db, term: &str) -> Result<Vec<Row>> {
    db.query(&format!("SELECT id FROM {TABLE} WHERE bio LIKE '%{term}%'"), &[])
}
