//! Installs, updates and removes per-host copies of a plugin.
