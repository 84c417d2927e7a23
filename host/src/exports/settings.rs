//! Settings, for plugins.
