#![cfg(test)]

mod editor;
mod features;
