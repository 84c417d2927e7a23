//! The call-stack sampler, on small real programs that know nothing of it.
//!
//! The programs measure their own work in CPU time, so a busy machine makes a test slower and no
//! less sure. A bound that is not plain has its reasoning beside it.

mod accuracy;
mod blocking;
mod children;
mod choosing;
mod generated_code;
mod identities;
mod measuring;
mod processes;
mod real_programs;
mod sampled;
mod signals;
mod stacks;
mod stress;
mod threads;
mod timers;
mod weights;
