//! Where a write comes from. Atlas treats the two ways differently.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Rest,
    Hook {
        /// The message's time, if it was spooled.
        spooled_ms: Option<i64>,
    },
}

impl Origin {
    pub fn spooled_ms(self) -> Option<i64> {
        match self {
            Self::Rest => None,
            Self::Hook { spooled_ms } => spooled_ms,
        }
    }
}
