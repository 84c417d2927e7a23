//! PyTorch's traces, omnitrace's call chains, and what all importers share.

mod call_chain;
mod damage;
mod files;
mod json;
mod kineto;
mod nesting;
mod paths;
mod public;
mod seen;
mod torch;
