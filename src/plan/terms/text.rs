//! Puts names and messages together.

use std::fmt;

/// Joins messages, each once. One may end in a provider's own words, with no full stop.
pub fn sentences<'a>(messages: impl IntoIterator<Item = &'a str>) -> String {
    let (mut text, mut said) = (String::new(), Vec::new());
    for message in messages {
        if !message.is_empty() && !said.contains(&message) {
            text += if text.is_empty() {
                ""
            } else if text.ends_with('.') {
                " "
            } else {
                ". "
            };
            text += message;
            said.push(message);
        }
    }
    text
}

/// Names for a message: "a, b".
pub fn list(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    names.into_iter().map(|name| name.to_string()).collect::<Vec<_>>().join(", ")
}

/// As much of another party's words as status keeps. A provider's error can be a whole HTTP reply.
pub fn excerpt(text: &str) -> String {
    const CHARS_KEPT: usize = 1000;
    text.chars().take(CHARS_KEPT).collect()
}

/// Something in the spec that only the controller can find fault with.
#[derive(Clone, Debug, PartialEq)]
pub struct SpecFault {
    pub problem: String,
    pub remedy: String,
}

impl SpecFault {
    pub fn new(problem: String, remedy: &str) -> Self {
        Self { problem, remedy: remedy.into() }
    }
}
