//! The callback by which long work reports its current step to the command line.

/// Receives a short description of the current step, such as "sending chunk 3 of …".
pub type Progress = fn(&str);
