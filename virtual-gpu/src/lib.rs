//! A stand-in for the amdgpu kernel driver.
