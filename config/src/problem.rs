//! Where a value came from, and what is wrong with it.

use std::fmt;

/// What a message shows of a user's text.
const MAX_QUOTED_CHARS: usize = 80;

/// Where a value was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The schema.
    Default,
    /// A line of a profile.
    Profile {
        /// The file's path, or the name of a shipped profile.
        file: String,
        /// From 1.
        line: usize,
    },
    /// The environment variable of this name.
    Variable(String),
    /// This option of the command, such as `--set`.
    Option(String),
}

/// What comes before a shipped profile's name, where that stands for a file.
pub(crate) const SHIPPED_PREFIX: &str = "profile ";

impl Origin {
    /// Whether the value is a default or a shipped profile's, and so not the user's.
    pub fn is_shipped(&self) -> bool {
        match self {
            Self::Profile { file, .. } => file
                .strip_prefix(SHIPPED_PREFIX)
                .is_some_and(|name| crate::schema::shipped_profile(name.as_ref()).is_some()),
            other => *other == Self::Default,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::Profile { file, line } => write!(f, "{file}:{line}"),
            Self::Variable(name) | Self::Option(name) => f.write_str(name),
        }
    }
}

/// Something that the user should put right. What it concerns has been left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Where to look.
    pub origin: Origin,
    /// The cause and the cure.
    pub message: String,
    /// Whether it may be intended, and so is no reason to refuse to start.
    pub is_doubt: bool,
}

impl Problem {
    /// A mistake for certain.
    pub fn new(origin: &Origin, message: String) -> Self {
        Self { origin: origin.clone(), message, is_doubt: false }
    }

    /// Something that looks like a mistake.
    pub fn doubt(origin: &Origin, message: String) -> Self {
        Self { is_doubt: true, ..Self::new(origin, message) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.origin, self.message)
    }
}

impl std::error::Error for Problem {}

/// A user's text, cut to a length that suits a message.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}
