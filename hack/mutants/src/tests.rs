//! The whole program, on a small crate with one weak test.

use super::*;

const RULE: &str = "\
pub fn check(voters: Option<usize>, healthy: usize, paused: bool) -> Result<(), ()> {
    check_running(paused)?;
    if let Some(voters) = voters && healthy + healthy <= voters {
        return Err(());
    }
    Ok(())
}

fn check_running(paused: bool) -> Result<(), ()> {
    match paused {
        true => Err(()),
        _ => Ok(()),
    }
}

pub fn untested(a: bool, b: bool) -> bool {
    a || !b
}
";

/// It never tries exactly half of the voters.
const LIBRARY: &str = "
pub mod plan {
    pub mod safety;

    #[test]
    fn weak() {
        assert!(safety::check(Some(3), 2, false).is_ok());
        assert!(safety::check(Some(3), 1, false).is_err());
        assert!(safety::check(Some(3), 2, true).is_err());
    }
}
";

#[test]
fn what_a_weak_test_lets_through_survives_and_so_does_what_no_test_reaches() -> Result<()> {
    let work = env::temp_dir().join(format!("quorate-mutants-{}", std::process::id()));
    let root = work.join("crate");
    fs::create_dir_all(root.join(RULES))?;
    fs::write(root.join("Cargo.toml"), "[package]\nname = 'planted'\nedition = '2024'\n[workspace]\n")?;
    fs::write(root.join("src/lib.rs"), LIBRARY)?;
    fs::write(root.join(RULES).join("mod.rs"), RULE)?;
    stdout(Command::new("git").current_dir(&root).args(["init", "--quiet"]))?;

    let outcome = try_mutants(&root, &work, &[]);
    fs::remove_dir_all(&work)?;
    let (tried, survivors) = outcome?;

    let survivors: Vec<_> = survivors.iter().map(|it| format!("{}: {}", it.line, it.name)).collect();
    let expected = [
        "3: check: `healthy + healthy <= voters` has <",
        "17: untested: returns true",
        "17: untested: returns false",
        "17: untested: `a || !b` has &&",
        "17: untested: `a` is false",
        "17: untested: `!b` is false",
        "17: untested: `!b` is negated",
    ];
    assert_eq!(survivors, expected);
    assert_eq!(tried, 15);
    Ok(())
}

#[test]
fn an_entry_excuses_one_survivor_and_is_stale_without_one() {
    let survivors = [1, 2].map(|line| Mutant { file: "a.rs".into(), line, name: "f: returns true".into() });
    let (missed, stale) = compare(&survivors, "# Why.\na.rs: f: returns true\n\na.rs: g: returns true\n");
    assert_eq!(missed.len(), 1);
    assert_eq!(stale, ["a.rs: g: returns true"]);
}
