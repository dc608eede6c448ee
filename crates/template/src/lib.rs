//! Tags, expr, when and Sprig.
