//! C, Java and Python, as their users get them. Each has its own tests too.

mod c;
mod languages;
