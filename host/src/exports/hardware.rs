//! The services that need hardware.
