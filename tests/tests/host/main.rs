//! The host as tools see it, and what `roctap tools` and `roctap doctor` say of it.

mod arguments;
mod buffers;
mod clients;
mod compatibility;
mod correlation;
mod discovery;
mod doctor;
mod endings;
mod framework;
mod headers;
mod hooks;
mod listeners;
mod markers;
mod misuse;
mod named_tools;
mod peers;
mod preload;
mod services;
mod settings;
mod streams;
mod thread_events;
mod tools;
