#![cfg(test)]

mod embedding;
mod simulation;
