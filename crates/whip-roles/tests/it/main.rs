#![cfg(test)]

mod checker;
mod inert;
mod refusals;
mod validator;
