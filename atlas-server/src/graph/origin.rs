//! Where a write comes from. Atlas treats the two ways differently.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Rest,
    /// With the message's time, if it was spooled.
    Hook(Option<i64>),
}
