//! Iteration over the arguments of a call.
