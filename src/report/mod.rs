//! One result type, and its renderings.
