//! A program runs the same under all four plugins, whatever it or another tool does.

mod bad_tools;
mod barred;
mod checkers;
mod compared;
mod habits;
mod languages;
mod libraries;
mod threads;
