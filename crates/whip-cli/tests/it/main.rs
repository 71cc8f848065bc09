#![cfg(test)]

mod conformance;
mod docs;
mod examples;
mod exec;
mod issue;
mod models;
mod sandbox;
mod sources;
