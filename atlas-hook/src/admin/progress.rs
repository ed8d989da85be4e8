/// How a long operation reports to whoever runs it.
pub trait Progress {
    fn add_total(&self, steps: u64);
    fn advance(&self, steps: u64);
    fn warn(&self, text: &str);
    /// Something that the operation passes over, and that makes its result incomplete.
    fn problem(&self, text: &str);
}
