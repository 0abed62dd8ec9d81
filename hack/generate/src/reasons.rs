//! The page of reasons, from the comments on the planner's `Reason`.

use anyhow::{Context, Result, ensure};

const SOURCE: &str = include_str!("../../../src/plan/terms/reason.rs");
const TOP: &str = "\
<!-- Written by `make generate` from src/plan/terms/reason.rs. Do not edit. -->

# Reasons

```text
Waiting for:
  - EtcdOperatorHook: master-0 still has hook EtcdQuorumOperator.
```

The word before the colon is a reason. Search this page for it. The same words appear in conditions, warnings, alerts and
`status.change`. Most waits are normal until they are [overdue](api.md#waits), and the `Next:` line of `quorate status`
then says what to do. The command line has [a few words of its own](cli.md#which-cluster) for a cluster that does not answer.
";

pub fn page() -> Result<String> {
    of(SOURCE)
}

fn of(source: &str) -> Result<String> {
    let (_, variants) = source.split_once("pub enum Reason {").context("there is no enum Reason")?;
    let (mut page, mut comment) = (String::from(TOP), Vec::new());
    for line in variants.lines().map(str::trim) {
        if let Some(text) = line.strip_prefix("/// ") {
            comment.push(text);
        } else if let Some(group) = line.strip_prefix("// ") {
            page += &format!("\n## {group}\n\n| Reason | Meaning | What to do |\n| --- | --- | --- |\n");
        } else if let Some(name) = line.strip_suffix(',') {
            let text = std::mem::take(&mut comment).join(" ");
            ensure!(!text.is_empty(), "the reason {name} needs a comment that says what it means");
            let (meaning, advice) = text.split_once(" Do: ").unwrap_or((&text, ""));
            page += &format!("| `{name}` | {meaning} | {advice} |\n");
        }
    }
    Ok(page)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_reason_gets_a_row_and_one_without_a_comment_is_refused() {
        let source = "pub enum Reason {\n// Group\n/// It is\n/// down.\n/// Do: Mend it.\nDown,\n";
        assert!(super::of(source).unwrap().ends_with("| `Down` | It is down. | Mend it. |\n"));
        assert!(super::of(&format!("{source}Bare,\n")).unwrap_err().to_string().contains("Bare"));
    }
}
