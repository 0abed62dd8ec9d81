//! A step's message is its Event's, which says what was done. A preview says what will be.

/// What the steps' messages start with.
const VERBS: [(&str, &str); 22] = [
    ("Added", "add"),
    ("Asked", "ask"),
    ("Attached", "attach"),
    ("Brought", "bring"),
    ("Closed", "close"),
    ("Deleted", "delete"),
    ("Detached", "detach"),
    ("Gave", "give"),
    ("Let", "let"),
    ("Made", "make"),
    ("Marked", "mark"),
    ("Moved", "move"),
    ("Noted", "note"),
    ("Opened", "open"),
    ("Opted", "opt"),
    ("Put", "put"),
    ("Released", "release"),
    ("Removed", "remove"),
    ("Reserved", "reserve"),
    ("Took", "take"),
    ("Updated", "update"),
    ("Withdrew", "withdraw"),
];

/// The words that follow "quorate will".
pub fn to_come(message: &str) -> String {
    let (first, rest) = message.split_once(' ').unwrap_or((message, ""));
    match VERBS.iter().find(|(past, _)| *past == first) {
        Some((_, verb)) => format!(
            "{verb} {}",
            rest.replace(", and kept ", ", and keep ").replace("which now ", "which then ")
        ),
        None => format!("record this: {message}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_starts_with_no_known_verb_is_quoted() {
        assert_eq!(
            to_come("Deleted MachineSet a, and kept its Machine."),
            "delete MachineSet a, and keep its Machine."
        );
        assert_eq!(
            to_come("Machine a is no longer a spare."),
            "record this: Machine a is no longer a spare."
        );
    }
}
