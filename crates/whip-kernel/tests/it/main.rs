#![cfg(test)]

mod bench;
mod firing;
mod oracle;
