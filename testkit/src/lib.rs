//! What the tests of every crate share. Helpers here panic where a test cannot go on.

mod home;
mod outcome;

pub use home::{Home, Tree, read_tree};
pub use outcome::Outcome;
