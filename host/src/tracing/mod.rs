//! What tools have subscribed to, and how events reach them.

pub mod buffer;
pub mod context;
pub mod courier;
pub mod domain;
pub mod event;
pub mod external;
pub mod inlets;
pub mod kind;
mod lane;
pub mod listeners;
pub mod origin;
pub mod record;
pub mod retirement;
pub mod routing;
mod store;
mod tags;
