//! WhippleScript's types, values and checked programs.
