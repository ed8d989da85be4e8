use std::fmt;

/// Why a server could not start, or its store could not be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    message: String,
    is_of_settings: bool,
}

impl Error {
    pub(crate) fn settings(message: String) -> Self {
        Self { message, is_of_settings: true }
    }

    pub(crate) fn failed(cause: impl fmt::Display) -> Self {
        Self { message: cause.to_string(), is_of_settings: false }
    }

    /// Whether a setting or a model file is at fault.
    #[doc(hidden)]
    pub fn is_of_settings(&self) -> bool {
        self.is_of_settings
    }
}

impl From<atlas_hook::Error> for Error {
    fn from(error: atlas_hook::Error) -> Self {
        Self::settings(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
