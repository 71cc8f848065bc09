use crate::auth::{User, require_owner};
use crate::db::{Db, Result};

pub fn cancel(db: &Db, user: &User, order: u64) -> Result<()> {
    require_owner(db, user, order)?;
    db.execute("UPDATE orders SET status = 'cancelled' WHERE id = ?", &[&order])
}

pub fn delete(db: &Db, user: &User, order: u64) -> Result<()> {
    require_owner(db, user, order)?;
    db.execute("DELETE FROM orders WHERE id = ?", &[&order])
}
