//! Turns arguments into calls, and their outcome into an exit code.
