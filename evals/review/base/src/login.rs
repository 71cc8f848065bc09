use crate::auth::{Session, verify};

#[derive(Debug)]
pub struct Login {
    pub user: String,
    pub password: String,
}

pub fn log_in(login: &Login) -> Option<Session> {
    log::info!("login attempt by {}", login.user);
    let session = verify(&login.user, &login.password)?;
    log::info!("session opened for user {}", session.user_id);
    Some(session)
}
