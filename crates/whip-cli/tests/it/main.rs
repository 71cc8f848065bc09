#![cfg(test)]

mod conformance;
mod exec;
mod issue;
mod sandbox;
