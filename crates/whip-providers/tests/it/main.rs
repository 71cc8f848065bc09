#![cfg(test)]

mod feed;
mod files;
mod net;
mod process;
mod rows;
mod world;
