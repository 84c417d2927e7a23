//! Records API calls, kernels and copies.
