//! What tools have subscribed to, and how events reach them.

pub mod buffer;
pub mod context;
pub mod courier;
pub mod domain;
pub mod listeners;
