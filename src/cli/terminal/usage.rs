//! clap's errors quote what was typed, which must not steer a terminal.

use clap::error::{ContextKind, ContextValue, Error};

use super::screen::printable;

pub fn escape_typed_text(mut error: Error) -> Error {
    for kind in [ContextKind::InvalidValue, ContextKind::InvalidArg, ContextKind::InvalidSubcommand] {
        if let Some(ContextValue::String(typed)) = error.get(kind)
            && printable(typed) != *typed
        {
            error.insert(kind, ContextValue::String(printable(typed)));
            // A tip quotes it too.
            error.remove(ContextKind::Suggested);
        }
    }
    error
}
