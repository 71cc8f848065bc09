#![cfg(test)]

mod conformance;
mod docs;
mod examples;
mod exec;
mod governance;
mod issue;
mod lab;
mod models;
mod operations;
mod running;
mod sandbox;
mod sources;
