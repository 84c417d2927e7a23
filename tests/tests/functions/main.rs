//! The function tracer, on small real programs built with `-finstrument-functions`.

mod awkward;
mod calls;
mod choosing;
mod compilers;
mod gpu;
mod leaving;
mod measuring;
mod processes;
mod signals;
mod third_party;
mod throttling;
mod traced;
mod tree;
