//! Carries messages between Grok Bot and coding agents.
