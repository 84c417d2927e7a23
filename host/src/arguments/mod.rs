//! Describes the arguments of a call, and puts their values in words.
