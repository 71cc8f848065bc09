#![cfg(test)]

mod feed;
mod files;
mod process;
mod rows;
