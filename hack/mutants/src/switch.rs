// Appended to the copy's lib.rs, and no module of this program.

/// Whether the mutant is switched on. With `MUTANT` unset none is, and the first question about each is printed.
fn mutant(id: usize) -> bool {
    use std::{collections::BTreeSet, sync::*};
    static CHOSEN: LazyLock<Option<usize>> = LazyLock::new(|| std::env::var("MUTANT").ok()?.parse().ok());
    static REACHED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());
    if CHOSEN.is_none() && REACHED.lock().unwrap().insert(id) {
        eprintln!("\nreached mutant {id}");
    }
    *CHOSEN == Some(id)
}
