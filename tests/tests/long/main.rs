//! Windows, `roctap ctl`, the flight recorder, and recordings that are still being written.

mod control;
mod driven;
mod flight;
mod live;
mod pool;
mod windows;
