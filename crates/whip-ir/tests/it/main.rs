#![cfg(test)]

mod schedule;
